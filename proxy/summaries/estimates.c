#include "proxy/summaries/estimates.h"

#include <math.h>

#include "common/base/error.h"
#include "common/query/case_folding.h"
#include "common/query/floor.h"
#include "common/query/itemset_storage.h"
#include "common/query/pattern_text.h"
#include "proxy/summaries/confidence_interval.h"

enum { DEFAULT_ESTIMATE_COUNT = 20 };

static void estimate_clear(void *estimate)
{
    g_free(((Estimate *)estimate)->pattern);
}

static void estimates_init(Estimates *estimates)
{
    estimates->list = g_array_new(FALSE, FALSE, sizeof(Estimate));
    g_array_set_clear_func(estimates->list, estimate_clear);
    estimates->notes = g_ptr_array_new_with_free_func(g_free);
}

void estimates_clear(Estimates *estimates)
{
    g_clear_pointer(&estimates->list, g_array_unref);
    g_clear_pointer(&estimates->notes, g_ptr_array_unref);
}

bool estimates_check(const Query *query, bool is_from_sample, GError **error)
{
    static const char *const counter_options[] = {"min-support", "min-count", "top",     "min-size",
                                                  "max-size",    "with",      "without", "sites",
                                                  "threads",     "algorithm", nullptr};
    static const char *const unsupported_options[] = {
        "per-site", "level",   "from",     "before", "last",         "within",        "tumbling",
        "refresh",  "max-age", "measures", "save",   "periods-back", "allow-missing", nullptr};
    if (!(is_from_sample ? query->type->supports_sample : query->type->supports_lossy_counters))
        return error_set(error, ERROR_BAD_REQUEST,
                         "a summary supports itemsets, and with --sample also rules");
    if (query->value.is_shown)
        return error_set(error, ERROR_BAD_REQUEST,
                         "a summary stores no values; omit show-value, min-value and sort value");
    if (query->plugin.name != nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "a summary cannot run a plug-in");
    g_auto(GStrv) setting_pairs = query_get_settings(query);
    for (GStrv pair = setting_pairs; *pair != nullptr; pair += 2) {
        if (g_strv_contains(unsupported_options, *pair))
            return error_set(error, ERROR_BAD_REQUEST,
                             "%s: a summary covers the whole history and returns only bounds; use "
                             "`fedmine %s` to query the retained data",
                             *pair, query->type->name);
        if (!is_from_sample && !g_strv_contains(counter_options, *pair))
            return error_set(error, ERROR_BAD_REQUEST, "%s: this option requires --sample", *pair);
    }
    return !is_from_sample || query->min_count == 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "min-count: specify a sample's threshold as a fraction, with --min-support");
}

static bool matches_constraints(const char *pattern, const ItemConstraints *constraints)
{
    g_auto(GStrv) items = pattern_text_get_side(pattern, false);
    bool is_match = g_strv_length(items) >= constraints->min_size &&
                    (constraints->max_size == 0 || g_strv_length(items) <= constraints->max_size);
    for (GStrv item = constraints->required_items; *item != nullptr; item++)
        is_match &= g_strv_contains((const char *const *)items, *item) != 0;
    for (GStrv item = constraints->excluded_items; *item != nullptr; item++)
        is_match &= !g_strv_contains((const char *const *)items, *item);
    return is_match;
}

static int compare_estimates(const void *left, const void *right)
{
    const Estimate *a = left;
    const Estimate *b = right;
    if (a->count.low != b->count.low)
        return a->count.low > b->count.low ? -1 : 1;
    int size_difference =
        (int)pattern_text_count_items(a->pattern) - (int)pattern_text_count_items(b->pattern);
    return size_difference != 0 ? size_difference : strcmp(a->pattern, b->pattern);
}

/*
 * Adds every pattern whose upper bound meets the threshold, so that there are no false negatives.
 */
static bool add_counter_estimates(Estimates *estimates, const LossyCounter *counter,
                                  const char *pattern_kind, const Query *query, uint32_t floor,
                                  GError **error)
{
    uint64_t min_count =
        fraction_is_set(query->min_support)
            ? MAX(fraction_multiply_ceil(query->min_support, counter->n_baskets), 1)
            : 0;
    min_count = MAX(min_count, query->min_count);
    uint64_t min_reliable_count = counter->max_error + MAX(floor, 1);
    if (!floor_check_count(floor, counter->n_baskets, "the size of the history", error))
        return false;
    if (min_count > 0 && min_count < min_reliable_count)
        return error_set(error, ERROR_BAD_REQUEST,
                         "the summary could miss %s with a count below %" G_GUINT64_FORMAT
                         " of %" G_GUINT64_FORMAT
                         " baskets; raise --min-support or --min-count, or use --top",
                         pattern_kind, min_reliable_count, counter->n_baskets);
    estimates->basket_count = counter->n_baskets;
    estimates->max_error = MAX(estimates->max_error, counter->max_error);
    for (uint32_t id = 0; id < dictionary_get_size(counter->patterns); id++) {
        const char *pattern = dictionary_get_text(counter->patterns, id);
        CountBounds count = counter->bounds[id];
        if (count.high < min_count || floor_suppresses_count(floor, count.low) ||
            !matches_constraints(pattern, &query->itemset))
            continue;
        Estimate estimate = {.pattern = g_strdup(pattern), .count = count};
        g_array_append_val(estimates->list, estimate);
    }
    return true;
}

static bool add_lossy_counters(Estimates *estimates, Federation *federation, const Query *query,
                               GError **error)
{
    const ItemConstraints *constraints = &query->itemset;
    uint32_t floor = federation_get_floor(federation);
    LossyCounter *summed_counters[2] = {0};
    bool ok =
        history_steps_sum_counters(federation, summed_counters, constraints->max_size == 1 ? 1 : 2);
    g_autoptr(LossyCounter) items = summed_counters[0];
    g_autoptr(LossyCounter) itemsets = summed_counters[1];
    if (!ok)
        return budget_check(federation_get_miner(federation)->budget, error);
    return (constraints->min_size > 1 ||
            add_counter_estimates(estimates, items, "items", query, floor, error)) &&
           (itemsets == nullptr ||
            add_counter_estimates(estimates, itemsets, "itemsets", query, floor, error));
}

bool estimates_from_lossy_counters(Estimates *estimates, Federation *federation, const Query *query,
                                   GError **error)
{
    estimates_init(estimates);
    g_autoptr(QueryResult) empty_result = federation_create_result(federation, query);
    if (empty_result->is_case_folded)
        fold_query_items(empty_result->query);
    if (!add_lossy_counters(estimates, federation, empty_result->query, error))
        return false;
    g_array_sort(estimates->list, compare_estimates);
    bool has_no_threshold =
        query->top == 0 && query->min_count == 0 && !fraction_is_set(query->min_support);
    uint32_t top = has_no_threshold ? DEFAULT_ESTIMATE_COUNT : query->top;
    if (top > 0 && estimates->list->len > top)
        g_array_set_size(estimates->list, top);
    if (empty_result->floor > 1 && estimates->list->len < top) {
        floor_add_note(empty_result);
        g_ptr_array_add(estimates->notes,
                        g_strdup(empty_result->notes->pdata[empty_result->notes->len - 1]));
    }
    if (has_no_threshold)
        g_ptr_array_add(
            estimates->notes,
            g_strdup_printf("showing up to %d; override with --top, --min-support or --min-count",
                            DEFAULT_ESTIMATE_COUNT));
    return true;
}

static CountBounds extrapolate_count(uint64_t hit_count, const Estimates *estimates,
                                     uint32_t n_sites)
{
    uint64_t sample_size = estimates->sample_size;
    Interval proportion = confidence_interval_compute(hit_count, sample_size);
    /* Each site has rounded its part of the sample to an integer number of baskets. */
    double rounding_error = (double)(n_sites - 1) / (double)sample_size;
    double low = MAX(proportion.low - rounding_error, 0) * (double)estimates->basket_count;
    double high = (proportion.high + rounding_error) * (double)estimates->basket_count;
    return (CountBounds){
        MAX((uint64_t)low, hit_count),
        MIN((uint64_t)ceil(high), estimates->basket_count - (sample_size - hit_count))};
}

bool estimates_from_sample(Estimates *estimates, Federation *federation, GError **error)
{
    estimates_init(estimates);
    if (!history_steps_select_sample(federation, &estimates->basket_count))
        return budget_check(federation_get_miner(federation)->budget, error);
    if (!floor_check_count(federation_get_floor(federation),
                           federation_get_miner(federation)->n_baskets, "the size of the sample",
                           error))
        return false;
    g_autoptr(QueryResult) result = federation_execute(federation, nullptr, nullptr, error);
    if (result == nullptr || !query_result_rank(result, error))
        return false;
    estimates->sample_size = result->baskets;
    g_autoptr(GString) text = g_string_new(nullptr);
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        uint32_t hit_count = pattern_text_format(text, result, i);
        Estimate estimate = {.pattern = g_strdup(text->str),
                             .count = extrapolate_count(hit_count, estimates, result->n_sites)};
        if (query_result_has_consequent(result)) {
            uint32_t antecedent_count = query_result_get_rule(result, i).counts.antecedent;
            double exact_confidence = (double)hit_count / antecedent_count;
            Interval confidence = estimates->sample_size < estimates->basket_count
                                      ? confidence_interval_compute(hit_count, antecedent_count)
                                      : (Interval){exact_confidence, exact_confidence};
            estimate.confidence_lower_bound = confidence.low;
            estimate.confidence_upper_bound = confidence.high;
        }
        g_array_append_val(estimates->list, estimate);
    }
    for (guint i = 0; i < result->notes->len; i++)
        g_ptr_array_add(estimates->notes,
                        g_strconcat("in the sample: ", result->notes->pdata[i], nullptr));
    return true;
}
