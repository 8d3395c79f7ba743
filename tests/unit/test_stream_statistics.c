/* Tests the statistical guarantees of watches and summaries on seeded data. */
#include <math.h>

#include "common/mining/sketches/summary.h"
#include "common/query/pattern_text.h"
#include "proxy/summaries/confidence_interval.h"
#include "proxy/watches/adwin.h"
#include "tests/unit/suite.h"

enum { N_ITEMS = 12, N_ITEMSETS = 1 << N_ITEMS };

static AdwinBucket generate_adwin_bucket(GRand *random, uint32_t basket_count, double probability)
{
    AdwinBucket bucket = {basket_count, 0};
    for (uint32_t i = 0; i < basket_count; i++)
        bucket.hit_count += g_rand_double(random) < probability;
    return bucket;
}

static void test_false_alarm_rate_is_bounded(void)
{
    enum { UPDATE_COUNT = 10000 };
    static const double false_alarm_rate = 0.01;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static const double probabilities[] = {0.5, 0.1, 0.005};
    for (size_t i = 0; i < G_N_ELEMENTS(probabilities); i++) {
        Adwin adwin = {0};
        AdwinBucket parts[2];
        unsigned n_alarms = 0;
        for (unsigned update = 0; update < UPDATE_COUNT; update++) {
            AdwinBucket batch = generate_adwin_bucket(
                random, (uint32_t)g_rand_int_range(random, 1, 200), probabilities[i]);
            n_alarms += adwin_add(&adwin, batch, -log(false_alarm_rate), &parts[0], &parts[1]);
        }
        CU_ASSERT(n_alarms <= UPDATE_COUNT * false_alarm_rate);
    }
}

static void test_detects_drift_after_history(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (unsigned trial_index = 0; trial_index < 10; trial_index++) {
        Adwin adwin = {0};
        AdwinBucket bucket_before_drift;
        AdwinBucket bucket_after_drift;
        for (unsigned update = 0; update < 1000; update++)
            CU_ASSERT_FALSE(adwin_add(&adwin, generate_adwin_bucket(random, 100, 0.1), -log(1e-4),
                                      &bucket_before_drift, &bucket_after_drift));
        unsigned delay_basket_count = 100;
        while (!adwin_add(&adwin, generate_adwin_bucket(random, 100, 0.2), -log(1e-4),
                          &bucket_before_drift, &bucket_after_drift))
            delay_basket_count += 100;
        CU_ASSERT(delay_basket_count <= 1000);
        CU_ASSERT(bucket_before_drift.basket_count >= 99000 &&
                  bucket_before_drift.basket_count + bucket_after_drift.basket_count ==
                      100000 + delay_basket_count);
    }
}

/*
 * Generates `n_baskets` baskets and increments `exact_counts` for every nonempty subset of each
 * basket. `phase` selects which items are the most frequent.
 */
static Segment *generate_baskets(GRand *random, uint32_t n_baskets, unsigned phase,
                                 uint64_t *exact_counts, Budget *budget)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (uint32_t i = 0; i < n_baskets; i++) {
        unsigned mask = 0;
        for (unsigned item = 0; item < N_ITEMS; item++) {
            if (g_rand_double(random) < 0.8 / (1 + (item + phase) % N_ITEMS)) {
                mask |= 1U << item;
                segment_builder_add_item(builder, &(char){(char)('a' + item)}, 1, nullptr);
            }
        }
        for (unsigned subset = mask; subset != 0; subset = (subset - 1) & mask)
            exact_counts[subset]++;
        segment_builder_end_basket(builder, nullptr);
    }
    return segment_builder_finish(builder, nullptr);
}

static void check_counter_bounds(const LossyCounter *counter, bool is_itemset_counter,
                                 const uint64_t *exact_counts)
{
    for (unsigned mask = 1; mask < N_ITEMSETS; mask++) {
        if (((mask & (mask - 1)) != 0) != is_itemset_counter)
            continue;
        g_autoptr(GString) text = g_string_new(nullptr);
        for (unsigned item = 0; item < N_ITEMS; item++) {
            if (mask >> item & 1)
                g_string_append_printf(text, "%s%c", text->len > 0 ? PATTERN_ITEM_SEPARATOR : "",
                                       'a' + item);
        }
        uint32_t id = dictionary_find(counter->patterns, text->str, text->len);
        CountBounds bounds =
            id != DICTIONARY_NONE ? counter->bounds[id] : (CountBounds){0, counter->max_error};
        CU_ASSERT(bounds.low <= exact_counts[mask] && exact_counts[mask] <= bounds.high &&
                  bounds.high - bounds.low <= counter->max_error);
    }
}

static Summary *round_trip_summary(Summary *summary, const SummaryLimits *limits, Budget *budget)
{
    g_auto(Buffer) packed_summary = {.budget = budget};
    summary_pack(summary, &packed_summary);
    summary_free(summary);
    Summary *copy = summary_new(limits, 7);
    ByteReader in = byte_reader_from_bytes(packed_summary.data, packed_summary.size);
    summary_unpack(copy, &in);
    CU_ASSERT(!in.has_failed && byte_reader_get_remaining(&in) == 0);
    return copy;
}

static void test_bounds_valid_at_any_capacity(void)
{
    static const uint64_t capacities[] = {1, 5, 60, 5000};
    for (uint32_t seed = 0; seed < 2 * G_N_ELEMENTS(capacities); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Budget) budget = budget_new(0, 0);
        g_autofree uint64_t *exact_counts = g_new0(uint64_t, N_ITEMSETS);
        SummaryLimits limits = {10000, capacities[seed / 2], 50};
        bool is_memory_limited = seed % 2;
        Summary *site_summaries[] = {summary_new(&limits, 1), summary_new(&limits, 2)};
        for (unsigned batch_index = 0; batch_index < 40; batch_index++) {
            Summary **site = &site_summaries[g_rand_boolean(random)];
            g_autoptr(Segment) baskets =
                generate_baskets(random, (uint32_t)g_rand_int_range(random, 100, 600),
                                 batch_index / 8, exact_counts, budget);
            summary_add(*site, baskets);
            if (g_rand_boolean(random)) {
                summary_close_batch(*site, is_memory_limited && batch_index % 5 == 0 ? 1 : 0);
                *site = round_trip_summary(*site, &limits, budget);
            }
        }
        for (unsigned is_itemset_counter = 0; is_itemset_counter < 2; is_itemset_counter++) {
            g_autoptr(LossyCounter) first_counter =
                summary_compute_counter(site_summaries[0], is_itemset_counter, budget);
            g_autoptr(LossyCounter) second_counter =
                summary_compute_counter(site_summaries[1], is_itemset_counter, budget);
            g_autoptr(LossyCounter) merged_counter =
                lossy_counter_sum(first_counter, second_counter, SIZE_MAX, budget);
            CU_ASSERT(dictionary_get_size(first_counter->patterns) <= limits.max_patterns);
            CU_ASSERT(limits.max_patterns < N_ITEMSETS || is_memory_limited ||
                      merged_counter->max_error <= merged_counter->n_baskets / 100);
            check_counter_bounds(merged_counter, is_itemset_counter, exact_counts);
        }
        summary_free(site_summaries[0]);
        summary_free(site_summaries[1]);
    }
}

static void test_sample_prefixes_are_uniform(void)
{
    enum { BASKET_COUNT = 20, TRIAL_COUNT = 4000, PREFIX_LENGTH = 2 };
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (unsigned i = 0; i < BASKET_COUNT; i++) {
        segment_builder_add_item(builder, &(char){(char)('a' + i)}, 1, nullptr);
        segment_builder_end_basket(builder, nullptr);
    }
    g_autoptr(Segment) baskets = segment_builder_finish(builder, nullptr);
    static const uint64_t capacities[] = {5, 100};
    for (size_t c = 0; c < G_N_ELEMENTS(capacities); c++) {
        unsigned occurrences[BASKET_COUNT] = {0};
        for (uint64_t trial_index = 0; trial_index < TRIAL_COUNT; trial_index++) {
            Reservoir reservoir;
            reservoir_init(&reservoir, capacities[c], trial_index << 32);
            reservoir_add(&reservoir, baskets);
            for (unsigned i = 0; i < PREFIX_LENGTH; i++)
                occurrences[*reservoir.baskets[i] - 'a']++;
            reservoir_clear(&reservoir);
        }
        for (unsigned i = 0; i < BASKET_COUNT; i++)
            CU_ASSERT_DOUBLE_EQUAL(occurrences[i],
                                   (double)TRIAL_COUNT * PREFIX_LENGTH / BASKET_COUNT, 80);
    }
}

static void test_interval_coverage_is_99_percent(void)
{
    enum { TRIAL_COUNT = 1000, SAMPLE_SIZE = 500 };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    static const double probabilities[] = {0, 0.004, 0.3, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(probabilities); i++) {
        unsigned n_uncovered_trials = 0;
        for (unsigned trial_index = 0; trial_index < TRIAL_COUNT; trial_index++) {
            Interval interval = confidence_interval_compute(
                generate_adwin_bucket(random, SAMPLE_SIZE, probabilities[i]).hit_count,
                SAMPLE_SIZE);
            n_uncovered_trials +=
                probabilities[i] < interval.low || probabilities[i] > interval.high;
            CU_ASSERT(interval.high - interval.low < 0.15);
        }
        CU_ASSERT(n_uncovered_trials <= TRIAL_COUNT / 100);
    }
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"a stationary stream stays within the false alarm rate", test_false_alarm_rate_is_bounded},
        {"drift is detected promptly after a long history", test_detects_drift_after_history},
        {"count bounds are valid at any capacity", test_bounds_valid_at_any_capacity},
        {"each prefix of the sample is uniform", test_sample_prefixes_are_uniform},
        {"confidence intervals have 99 percent coverage", test_interval_coverage_is_99_percent},
        CU_TEST_INFO_NULL,
    };
    return suite_run("watching", tests);
}
