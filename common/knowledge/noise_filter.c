#include "common/knowledge/noise_filter.h"

#include <math.h>

#include "common/base/error.h"
#include "common/formats/columns.h"

constexpr double FAMILY_WISE_ERROR_RATE = 0.05;

bool noise_filter_check_result(const QueryResult *result, Measure measure, GError **error)
{
    const Query *query = result->query;
    if (query->pattern_class != KIND_ALL || query->omits_redundant_rules ||
        query->type->is_recommendation)
        return error_set(error, ERROR_BAD_REQUEST,
                         "cannot compare differentially private estimates if a version contains "
                         "recommendations or uses --kind or --non-redundant, because noise changes "
                         "which patterns are selected; save all itemsets or rules instead");
    /* The filter evaluates the thresholds and sort order of an exact version on noisy counts too.
     */
    return estimate_check_measure(measure, error) && estimate_check_measures(query, error);
}

NoiseFilter noise_filter_create(const QueryResult *const results[2], Measure measure,
                                size_t pattern_count)
{
    NoiseFilter filter = {{results[0], results[1]},
                          .measure = measure,
                          .significance_level =
                              FAMILY_WISE_ERROR_RATE / (double)MAX(pattern_count, 1)};
    for (int side = 0; side < 2; side++) {
        const QueryResult *result = results[side];
        StandardErrors *max_errors = &filter.max_errors[side];
        if (result->privacy == nullptr)
            continue;
        /* A result without patterns has no other indication of its noise level. */
        if (query_result_get_size(result) == 0 && results[!side]->privacy == nullptr)
            max_errors->count = result->privacy->baskets_error;
        for (size_t i = 0; i < query_result_get_size(result); i++) {
            const StandardErrors *errors = &result->standard_errors[i];
            *max_errors = (StandardErrors){fmaxf(max_errors->count, errors->count),
                                           fmaxf(max_errors->antecedent, errors->antecedent),
                                           fmaxf(max_errors->consequent, errors->consequent)};
        }
    }
    for (int side = 0; side < 2; side++) {
        if (results[side]->privacy != nullptr && filter.max_errors[side].count == 0)
            filter.max_errors[side] = filter.max_errors[!side];
    }
    return filter;
}

NoisyCounts noise_filter_load_counts(const QueryResult *result, size_t index)
{
    PatternRecord record;
    columns_load_record(result, index, &record);
    return estimate_get_noisy_counts(result, index, &record.rule.counts);
}

/* Returns whether `difference`, between two values of `measure`, is positive and significant. */
static bool is_significant(const NoiseFilter *filter, const NoisyCounts counts[2], Measure measure,
                           double difference)
{
    double standard_error = hypot(estimate_compute_standard_error(&counts[0], measure),
                                  estimate_compute_standard_error(&counts[1], measure));
    return difference > 0 &&
           erfc(difference / (standard_error * G_SQRT2)) < filter->significance_level;
}

bool noise_filter_accepts_difference(const NoiseFilter *filter, const uint32_t indexes[2])
{
    const NoisyCounts counts[] = {noise_filter_load_counts(filter->results[0], indexes[0]),
                                  noise_filter_load_counts(filter->results[1], indexes[1])};
    return is_significant(filter, counts, filter->measure,
                          fabs(measure_compute(filter->measure, &counts[0].counts) -
                               measure_compute(filter->measure, &counts[1].counts)));
}

static bool exceeds_threshold(const NoiseFilter *filter, const NoisyCounts counts[2],
                              Measure measure, double threshold)
{
    return is_significant(filter, counts, measure,
                          measure_compute(measure, &counts[0].counts) - threshold);
}

static bool passes_rule_thresholds(const NoiseFilter *filter, const NoisyCounts counts[2],
                                   const Query *query)
{
    const Fraction thresholds[] = {query->min_confidence, query->min_lift};
    for (Measure measure = MEASURE_CONFIDENCE; measure <= MEASURE_LIFT; measure++) {
        Fraction threshold = thresholds[measure - MEASURE_CONFIDENCE];
        if (fraction_is_set(threshold) &&
            !exceeds_threshold(filter, counts, measure, fraction_to_double(threshold)))
            return false;
    }
    for (guint i = 0; i < query->conditions->len; i++) {
        const Condition *condition = &g_array_index(query->conditions, Condition, i);
        double difference =
            measure_compute(condition->measure, &counts[0].counts) - (double)condition->bound.value;
        if (!(difference > 0 ? condition->accepts_greater : condition->accepts_less) ||
            !is_significant(filter, counts, condition->measure, fabs(difference)))
            return false;
    }
    return true;
}

bool noise_filter_accepts_absence(const NoiseFilter *filter, int side, size_t index)
{
    const QueryResult *other_result = filter->results[!side];
    const Query *query = other_result->query;
    NoisyCounts counts[2] = {noise_filter_load_counts(filter->results[side], index)};
    /* `counts[1]` is the unchanged pattern with the basket count and noise of `other_result`. */
    double scale = (double)other_result->baskets / MAX(counts[0].counts.baskets, 1);
    const RuleCounts *own_counts = &counts[0].counts;
    counts[1] = (NoisyCounts){
        {(uint32_t)lround(scale * own_counts->joint_count),
         (uint32_t)lround(scale * own_counts->antecedent),
         (uint32_t)lround(scale * own_counts->consequent), .baskets = other_result->baskets},
        filter->max_errors[!side],
        other_result->privacy != nullptr ? other_result->privacy->baskets_error : 0};
    Measure frequency_measure = filter->measure == MEASURE_COUNT ? MEASURE_COUNT : MEASURE_SUPPORT;
    RuleCounts min_counts = {other_result->min_count, .baskets = other_result->baskets};
    if (!exceeds_threshold(filter, counts, frequency_measure,
                           measure_compute(frequency_measure, &min_counts)))
        return false;
    bool has_rules = query_result_has_consequent(other_result);
    size_t pattern_count = query_result_get_size(other_result);
    if (query->top > 0 && pattern_count >= query->top) {
        Measure rank_measure = has_rules ? query->sort_measure : frequency_measure;
        NoisyCounts last_counts = noise_filter_load_counts(other_result, pattern_count - 1);
        if (!exceeds_threshold(filter, counts, rank_measure,
                               measure_compute(rank_measure, &last_counts.counts)))
            return false;
    }
    return !has_rules || passes_rule_thresholds(filter, counts, query);
}
