#include "common/query/estimate.h"

#include <math.h>

#include "common/base/error.h"

/* The 97.5th percentile of the standard normal distribution. */
constexpr double NORMAL_QUANTILE = 1.959963984540054;

NoisyCounts estimate_get_noisy_counts(const QueryResult *result, size_t index,
                                      const RuleCounts *counts)
{
    if (result->privacy == nullptr)
        return (NoisyCounts){.counts = *counts};
    return (NoisyCounts){*counts, result->standard_errors[index], result->privacy->baskets_error};
}

/*
 * Returns the larger change of `measure` when `*count`, a member of `counts`, increases or
 * decreases by `standard_error`. Restores `*count`.
 */
static double compute_deviation(Measure measure, RuleCounts *counts, uint32_t *count,
                                double standard_error)
{
    if (standard_error == 0)
        return 0;
    double value = measure_compute(measure, counts);
    uint32_t original_count = *count;
    double step = ceil(standard_error);
    double max_deviation = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        *count = (uint32_t)fmin(fmax(original_count + sign * step, 0), INT32_MAX);
        double deviation = fabs(measure_compute(measure, counts) - value);
        max_deviation = isnan(deviation) ? INFINITY : fmax(max_deviation, deviation);
    }
    *count = original_count;
    return max_deviation * standard_error / step;
}

/* This is the delta method with finite differences, for independent noise in the four counts. */
double estimate_compute_standard_error(const NoisyCounts *noisy_counts, Measure measure)
{
    RuleCounts counts = noisy_counts->counts;
    const StandardErrors *errors = &noisy_counts->errors;
    uint32_t *const members[] = {&counts.joint_count, &counts.antecedent, &counts.consequent,
                                 &counts.baskets};
    const float standard_errors[] = {errors->count, errors->antecedent, errors->consequent,
                                     noisy_counts->baskets_error};
    double total_error = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        total_error =
            hypot(total_error, compute_deviation(measure, &counts, members[i], standard_errors[i]));
    return total_error;
}

static Interval compute_count_interval(uint32_t count, double standard_error, uint32_t max_count)
{
    double margin = NORMAL_QUANTILE * standard_error;
    return (Interval){fmax(floor(count - margin), 0), fmin(ceil(count + margin), max_count)};
}

/*
 * Returns Fieller's interval for the proportion `numerator` / `denominator`: the values r in [0, 1]
 * for which `numerator` - r * `denominator` does not differ significantly from zero.
 */
static Interval compute_ratio_interval(double numerator, double numerator_error, double denominator,
                                       double denominator_error)
{
    double numerator_margin = NORMAL_QUANTILE * numerator_error;
    double denominator_margin = NORMAL_QUANTILE * denominator_error;
    if (denominator <= denominator_margin)
        return (Interval){0, 1};
    double leading_coefficient =
        (denominator - denominator_margin) * (denominator + denominator_margin);
    double half_width =
        hypot(numerator_margin * sqrt(leading_coefficient), numerator * denominator_margin);
    return (Interval){fmax((numerator * denominator - half_width) / leading_coefficient, 0),
                      fmin((numerator * denominator + half_width) / leading_coefficient, 1)};
}

Interval estimate_compute_interval(const NoisyCounts *noisy_counts, Measure measure)
{
    const RuleCounts *counts = &noisy_counts->counts;
    const StandardErrors *errors = &noisy_counts->errors;
    switch (measure) {
    case MEASURE_COUNT: {
        /* The basket count is an estimate too, so the true count may exceed it. */
        Interval baskets =
            compute_count_interval(counts->baskets, noisy_counts->baskets_error, INT32_MAX);
        return compute_count_interval(counts->joint_count, errors->count, (uint32_t)baskets.high);
    }
    case MEASURE_SUPPORT:
        return compute_ratio_interval(counts->joint_count, errors->count, counts->baskets,
                                      noisy_counts->baskets_error);
    case MEASURE_CONFIDENCE:
        return compute_ratio_interval(counts->joint_count, errors->count, counts->antecedent,
                                      errors->antecedent);
    default: {
        double value = measure_compute(measure, counts);
        double margin = NORMAL_QUANTILE * estimate_compute_standard_error(noisy_counts, measure);
        return (Interval){value - margin, value + margin};
    }
    }
}

Interval estimate_compute_baskets_interval(const QueryResult *result)
{
    return compute_count_interval(result->baskets, result->privacy->baskets_error, INT32_MAX);
}

bool estimate_check_measure(Measure measure, GError **error)
{
    bool is_test = measure_is_p_value(measure) || measure == MEASURE_CHI_SQUARE;
    return (!is_test && measure != MEASURE_ODDS_RATIO) ||
           error_set(error, ERROR_FORBIDDEN,
                     "differentially private estimates do not support the measure %s: %s; use "
                     "another measure, such as lift",
                     measure_get_name(measure),
                     is_test ? "a significance test is not valid for noisy counts"
                             : "it requires differences of counts that noise can make negative");
}

bool estimate_check_measures(const Query *query, GError **error)
{
    uint32_t measures = query->measures | 1U << query->sort_measure;
    for (guint i = 0; i < query->conditions->len; i++)
        measures |= 1U << g_array_index(query->conditions, Condition, i).measure;
    for (Measure measure = 0; measure < N_MEASURES; measure++) {
        if ((measures >> measure & 1) != 0 && !estimate_check_measure(measure, error))
            return false;
    }
    return true;
}

void estimate_add_note(QueryResult *result)
{
    const ResultPrivacy *privacy = result->privacy;
    if (privacy != nullptr)
        query_result_add_note(
            result,
            "counts are estimates from differentially private release %u (epsilon "
            "%g, delta %g, per %s), which covers counts of at least %u",
            privacy->release_number, privacy->epsilon, privacy->delta,
            estimate_get_unit_name(privacy), privacy->min_count);
}
