/* Compares the sequence search with brute force, and tests its kernels and its step validation. */
#include <stdio.h>
#include <stdlib.h>

#include "common/engine/federation.h"
#include "common/engine/local_site.h"
#include "common/engine/site_job.h"
#include "common/mining/sequences/sequence_kernels.h"
#include "common/mining/sequences/sequence_payload.h"
#include "common/mining/sequences/sequence_plan.h"
#include "common/mining/sequences/sequence_search.h"
#include "tests/unit/sequence_oracle.h"
#include "tests/unit/suite.h"

enum { CASE_COUNT = 1500, MAX_SEQUENCE_COUNT = 7, MAX_SEQUENCE_SIZE = 9, SITE_COUNT = 3 };

/* Items from FIRST_PADDING_ITEM are the most frequent, and shift the others across two blocks. */
enum { FIRST_PADDING_ITEM = 10, PADDING_ITEM_COUNT = 30 };

static bool draw_one_in(GRand *random, int denominator)
{
    return g_rand_int_range(random, 0, denominator) == 0;
}

static OracleSequence generate_sequence(GRand *random, int item_count, int max_event_size)
{
    OracleSequence sequence = {};
    uint32_t length = g_rand_int_range(random, 1, ORACLE_MAX_EVENTS + 1);
    for (uint32_t time_s = 0;
         sequence.length < length && sequence_oracle_get_size(&sequence) < MAX_SEQUENCE_SIZE;
         sequence.length++) {
        int event_size = g_rand_int_range(random, 1, max_event_size + 1);
        for (int i = draw_one_in(random, 12); i < event_size; i++)
            sequence.events[sequence.length] |= 1U << g_rand_int_range(random, 0, item_count);
        sequence.times_s[sequence.length] = time_s += g_rand_int_range(random, 1, 4);
    }
    return sequence;
}

static GArray *generate_sequences(GRand *random)
{
    GArray *sequences = g_array_new(FALSE, FALSE, sizeof(OracleSequence));
    int item_count = g_rand_int_range(random, 2, 7);
    int max_event_size = draw_one_in(random, 2) ? 1 : 3;
    OracleSequence sequence = {};
    for (int i = g_rand_int_range(random, 1, MAX_SEQUENCE_COUNT + 1); i > 0; i--) {
        if (sequences->len == 0 || !draw_one_in(random, 4))
            sequence = generate_sequence(random, item_count, max_event_size);
        g_array_append_val(sequences, sequence);
    }
    int padding_count = draw_one_in(random, 4) ? PADDING_ITEM_COUNT * (MAX_SEQUENCE_COUNT + 1) : 0;
    for (int i = 0; i < padding_count; i++) {
        sequence = (OracleSequence){{UINT64_C(1) << (FIRST_PADDING_ITEM + i % PADDING_ITEM_COUNT)},
                                    .length = 1};
        g_array_append_val(sequences, sequence);
    }
    return sequences;
}

static Query *generate_query(GRand *random, GString *description)
{
    static const struct {
        const char *name;
        int inverse_probability;
        const char *values[7];
    } options[] = {
        {"min-count", 1, {"1", "2", "2", "3"}},
        {"kind", 1, {"all", "all", "closed", "maximal"}},
        {"threads", 1, {"1", "1", "1", "3"}},
        {"top", 5, {"1", "4", "15"}},
        {"min-gap", 6, {"1", "2", "2s", "3s"}},
        {"max-gap", 4, {"1", "2", "3", "2s", "3s", "5s"}},
        {"max-span", 5, {"2", "3", "4", "4s", "7s"}},
        {"min-size", 8, {"2", "3"}},
        {"max-size", 6, {"1", "2", "3", "4"}},
        {"with", 8, {"00", "01"}},
        {"with", 16, {"02"}},
        {"without", 8, {"01", "03"}},
        {"starts-with", 8, {"00", "01"}},
        {"starts-with", 12, {"02"}},
        {"ends-with", 8, {"00", "02"}},
    };
    Query *query = query_new(QUERY_KIND_SEQUENCES);
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        if (!draw_one_in(random, options[i].inverse_probability))
            continue;
        int value_count = (int)g_strv_length((GStrv)options[i].values);
        const char *value = options[i].values[g_rand_int_range(random, 0, value_count)];
        g_string_append_printf(description, " --%s %s", options[i].name, value);
        CU_ASSERT(query_set_option(query, options[i].name, value, nullptr));
    }
    return query;
}

/* Builds the segment of the sequences whose index, modulo 8, is in the bit set `residues`. */
static Segment *build_segment(const GArray *sequences, unsigned residues, bool has_times,
                              Budget *budget)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (guint s = 0; s < sequences->len; s++) {
        const OracleSequence *sequence = &g_array_index(sequences, OracleSequence, s);
        for (uint32_t event = 0; (residues >> s % 8 & 1) && event < sequence->length; event++) {
            for (uint64_t bits = sequence->events[event]; bits != 0; bits &= bits - 1) {
                int item = __builtin_ctzll(bits);
                const char name[] = {(char)('0' + item / 10), (char)('0' + item % 10), '\0'};
                CU_ASSERT(segment_builder_add_item(builder, name, 2, nullptr));
            }
            CU_ASSERT(segment_builder_set_sequence(builder, s + 1, nullptr) &&
                      (!has_times ||
                       segment_builder_set_time(
                           builder, (int64_t)sequence->times_s[event] * G_USEC_PER_SEC, nullptr)) &&
                      segment_builder_end_basket(builder, nullptr));
        }
    }
    return segment_builder_finish(builder, nullptr);
}

/* Builds a snapshot of two segments, whose sequence ids ascend if there are at most 8 sequences. */
static Snapshot *build_snapshot(const GArray *sequences, unsigned residues, bool has_times,
                                Budget *budget)
{
    g_autoptr(Segment) first_segment = build_segment(sequences, residues & 0b11, has_times, budget);
    g_autoptr(Segment) second_segment =
        build_segment(sequences, residues & ~0b11U, has_times, budget);
    return snapshot_new((Segment *[]){first_segment, second_segment}, 2, budget, nullptr);
}

static OracleSequence convert_pattern(const SequencePattern *pattern, const Dictionary *items)
{
    OracleSequence sequence = {.count = pattern->count};
    for (uint32_t i = 0; i < pattern->size; i++) {
        const char *name =
            dictionary_get_text(items, sequence_element_get_item(pattern->elements[i]));
        sequence.length += sequence_element_is_event_start(pattern->elements[i]);
        sequence.events[sequence.length - 1] |= UINT64_C(1) << strtoul(name, nullptr, 10);
    }
    return sequence;
}

/* Returns the ranked patterns of `query` on one site, or on SITE_COUNT uneven sites. */
static GArray *mine_patterns(const GArray *sequences, const Query *query, bool is_federated)
{
    static const unsigned site_residues[SITE_COUNT] = {0b10101011, 0b00010100, 0b01000000};
    const SequenceOptions *options = &query->sequence;
    bool has_times = (options->min_gap.duration_s | options->max_gap.duration_s |
                      options->max_span.duration_s) != 0;
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    for (unsigned i = 0; i < (is_federated ? SITE_COUNT : 1); i++) {
        g_autoptr(Snapshot) snapshot = build_snapshot(
            sequences, is_federated ? site_residues[i] : UINT8_MAX, has_times, budget);
        g_ptr_array_add(sites, local_site_new("site", snapshot, false, 1, budget));
    }
    g_autoptr(GError) error = nullptr;
    g_autoptr(Federation) federation = federation_open(sites, query, budget, &error);
    g_autoptr(QueryResult) result = federation_execute(federation, nullptr, nullptr, &error);
    g_assert_no_error(error);
    CU_ASSERT(query_result_rank(result, nullptr) && result->baskets == sequences->len);
    const SequenceList *list = &sequence_storage_get(result)->list;
    GArray *patterns = g_array_new(FALSE, FALSE, sizeof(OracleSequence));
    for (size_t i = 0; i < list->length; i++) {
        OracleSequence pattern = convert_pattern(&list->patterns[i], result->items);
        g_array_append_val(patterns, pattern);
    }
    return patterns;
}

static int compare_ranks(const OracleSequence *left, const OracleSequence *right)
{
    return (int)right->count - (int)left->count
               ?: (int)sequence_oracle_get_size(left) - (int)sequence_oracle_get_size(right);
}

static int compare_patterns(const void *left, const void *right)
{
    const OracleSequence *left_pattern = left;
    const OracleSequence *right_pattern = right;
    return compare_ranks(left, right)
               ?: memcmp(left_pattern->events, right_pattern->events, sizeof left_pattern->events);
}

/* Returns whether `actual` is a prefix of the sorted `expected`, up to the order of ties. */
static bool is_expected_result(GArray *actual, GArray *expected, uint32_t top_count)
{
    g_array_sort(actual, compare_patterns);
    bool is_equal = actual->len == MIN(expected->len, top_count ?: UINT32_MAX);
    for (guint i = 0; is_equal && i < actual->len; i++) {
        const OracleSequence *pattern = &g_array_index(actual, OracleSequence, i);
        is_equal = compare_ranks(pattern, &g_array_index(expected, OracleSequence, i)) == 0 &&
                   g_array_binary_search(expected, pattern, compare_patterns, nullptr) &&
                   (i == 0 || compare_patterns(pattern - 1, pattern) != 0);
    }
    return is_equal;
}

static void test_search_matches_brute_force(void)
{
    static const uint32_t dense_block_counts[] = {0, 1, MAX_DENSE_BLOCK_COUNT};
    uint64_t pattern_count = 0;
    for (uint32_t seed = 0; seed < CASE_COUNT; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GArray) sequences = generate_sequences(random);
        g_autoptr(GString) description = g_string_new(nullptr);
        g_autoptr(Query) query = generate_query(random, description);
        if (!query_check(query, nullptr))
            continue;
        sequence_search_max_dense_block_count = dense_block_counts[seed % 3];
        g_autoptr(GArray) expected = sequence_oracle_mine(sequences, query);
        g_array_sort(expected, compare_patterns);
        pattern_count += expected->len;
        for (int is_federated = 0; is_federated <= 1; is_federated++) {
            g_autoptr(GArray) actual = mine_patterns(sequences, query, is_federated);
            if (is_expected_result(actual, expected, query->top))
                continue;
            printf("seed %u, is_federated %d,%s: expected %u patterns, found %u\n", seed,
                   is_federated, description->str, expected->len, actual->len);
            CU_FAIL("the result differs from that of brute force");
        }
    }
    CU_ASSERT(pattern_count > 10 * (uint64_t)CASE_COUNT);
}

static void assert_kernels_match_reference(const SequenceKernels *kernels, GRand *random)
{
    enum { MAX_LENGTH = 700, MAX_BLOCK_COUNT = 7, MIN_COUNT = 100 };
    uint32_t length = g_rand_int_range(random, 0, MAX_LENGTH);
    unsigned bit = g_rand_int_range(random, 0, COLUMNS_PER_BLOCK);
    uint8_t column = (uint8_t)(bit + COLUMNS_PER_BLOCK);
    uint32_t masks[MAX_LENGTH + MAX_BLOCK_COUNT + MASK_ARRAY_PADDING] = {};
    uint32_t indexes[MAX_LENGTH + MASK_ARRAY_PADDING] = {};
    uint8_t columns[MAX_LENGTH + 1 + COLUMN_SEARCH_BYTES] = {[MAX_LENGTH] = column};
    for (uint32_t i = 0; i < length; i++) {
        masks[i] = g_rand_int(random) | 1;
        indexes[i] = g_rand_int_range(random, 0, MAX_LENGTH);
        columns[i] = (uint8_t)g_rand_int_range(random, 0, 2 * COLUMNS_PER_BLOCK);
    }
    MaskMatrix matrix = {masks, 1, 0, length, draw_one_in(random, 2) ? indexes : nullptr};
    uint32_t block_count = g_rand_int_range(random, 1, MAX_BLOCK_COUNT + 1);
    struct {
        ExtensionBlock blocks[MAX_BLOCK_COUNT];
        BlockCounts counts[MAX_BLOCK_COUNT];
        uint32_t value_count, values[MAX_LENGTH + MASK_ARRAY_PADDING];
        uint32_t successor_count, successors[MAX_LENGTH + MASK_ARRAY_PADDING];
    } outputs[2] = {};
    for (int i = 0; i < 2; i++, kernels = &sequence_kernels_reference) {
        for (uint32_t b = 0; b < block_count; b++)
            outputs[i].blocks[b] = (ExtensionBlock){b, UINT32_MAX << b};
        kernels->count_bits(&matrix, outputs[i].blocks, block_count, MIN_COUNT, outputs[i].counts);
        outputs[i].value_count =
            kernels->select_values(masks, bit, indexes, length, bit % 2, outputs[i].values);
        outputs[i].successor_count = kernels->select_successors(masks, column, indexes, length,
                                                                columns, outputs[i].successors);
        /* A kernel may overwrite the padding that follows the selected values. */
        memset(outputs[i].values + outputs[i].value_count, 0,
               MASK_ARRAY_PADDING * sizeof(uint32_t));
        memset(outputs[i].successors + outputs[i].successor_count, 0,
               MASK_ARRAY_PADDING * sizeof(uint32_t));
    }
    CU_ASSERT(memcmp(&outputs[0], &outputs[1], sizeof outputs[0]) == 0);
}

static void test_kernels_match_reference(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 200; i++)
        assert_kernels_match_reference(
            i % 2 == 0 ? &sequence_kernels_portable : sequence_kernels_get_active(), random);
}

/* Returns whether a site with the columns "00" and "01" executes `step`. */
static bool execute_after_setup(const uint8_t *step, size_t size, size_t setup_step_count)
{
    static const struct {
        uint8_t bytes[16];
        size_t size;
    } setup_steps[] = {
        {{STEP_OPEN_SEQUENCES}, 7},
        {{STEP_PLAN_SEQUENCES, 0, 1, 2, 2, '0', '0', 0, 0, 2, '0', '1', 0, 0}, 14},
    };
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GArray) sequences = g_array_new(FALSE, FALSE, sizeof(OracleSequence));
    g_array_append_vals(sequences, &(OracleSequence){{1, 3, 2}, {1, 2, 3}, .length = 3}, 1);
    g_autoptr(Snapshot) snapshot = build_snapshot(sequences, UINT8_MAX, true, budget);
    g_autoptr(StepExecutor) executor = &site_job_new(snapshot, nullptr, 1, budget)->executor;
    g_auto(Buffer) reply = {.budget = budget};
    for (size_t i = 0; i < setup_step_count; i++)
        CU_ASSERT(step_executor_execute(executor, setup_steps[i].bytes, setup_steps[i].size, &reply,
                                        nullptr));
    g_autoptr(GError) error = nullptr;
    bool is_executed = step_executor_execute(executor, step, size, &reply, &error);
    CU_ASSERT(is_executed || g_error_matches(error, FEDMINE_ERROR, ERROR_PROTOCOL));
    return is_executed;
}

static void test_malformed_steps_are_rejected(void)
{
    /* The step requests two blocks for the pattern 00 -> 01. */
    const uint8_t valid_step[] = {
        STEP_EXTEND_SEQUENCES, 0, 2, 0, 2, 2, 0, 3, 0, 0, 0, 1, 3, 0, 0, 0};
    static const struct {
        size_t offset;
        uint8_t value;
    } mutations[] = {
        {1, 1},                       /* The first pattern shares a prefix. */
        {2, 0},                       /* The pattern has no extension. */
        {3, 1},                       /* The first extension does not start an event. */
        {4, 4},                       /* The column is out of range. */
        {5, 9},                       /* The pattern has too many blocks. */
        {7, 7},                       /* The mask has a column that is out of range. */
        {11, 0},                      /* The keys of the blocks are not ascending. */
        {11, WITNESS_INSERTED_EVENT}, /* The plan has no witnesses. */
        {11, EXTENSION_KIND_COUNT},   /* The block index is out of range. */
    };
    for (size_t setup_step_count = 0; setup_step_count <= 2; setup_step_count++)
        CU_ASSERT(execute_after_setup(valid_step, sizeof valid_step, setup_step_count) ==
                  (setup_step_count == 2));
    for (size_t size = 2; size < sizeof valid_step; size++)
        CU_ASSERT(!execute_after_setup(valid_step, size, 2));
    for (size_t i = 0; i < G_N_ELEMENTS(mutations); i++) {
        uint8_t step[sizeof valid_step];
        memcpy(step, valid_step, sizeof step);
        step[mutations[i].offset] = mutations[i].value;
        CU_ASSERT(!execute_after_setup(step, sizeof step, 2));
    }
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"the search matches brute force", test_search_matches_brute_force},
        {"the kernels match the reference version", test_kernels_match_reference},
        {"malformed steps are rejected", test_malformed_steps_are_rejected},
        CU_TEST_INFO_NULL,
    };
    return suite_run("sequence search", tests);
}
