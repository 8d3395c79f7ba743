/*
 * common/query/estimate.h: the confidence intervals of differentially private estimates, and the
 * measures that such estimates support. The intervals cover the added noise only.
 */
#pragma once

#include "common/base/interval.h"
#include "common/query/query_result.h"
#include "common/query/result_privacy.h"

/* The counts of one pattern with their standard errors, which are zero in an exact result. */
typedef struct {
    RuleCounts counts;
    StandardErrors errors;
    float baskets_error;
} NoisyCounts;

/* Returns `counts`, the counts of pattern `index` of `result`, with their standard errors. */
NoisyCounts estimate_get_noisy_counts(const QueryResult *result, size_t index,
                                      const RuleCounts *counts);

/*
 * Returns the approximate standard error of `measure` for `noisy_counts`, or INFINITY if noise of
 * one standard error in a count makes the measure infinite or undefined.
 */
double estimate_compute_standard_error(const NoisyCounts *noisy_counts, Measure measure);

/* Returns the 95% interval of `measure`. The bounds of MEASURE_COUNT are integers. */
Interval estimate_compute_interval(const NoisyCounts *noisy_counts, Measure measure);

/* Returns the 95% interval of the basket count of `result`, whose `privacy` must be set. */
Interval estimate_compute_baskets_interval(const QueryResult *result);

/*
 * Returns the last measure whose interval the output formats contain for `result`. The first such
 * measure is MEASURE_COUNT.
 */
static inline Measure estimate_get_last_interval_measure(const QueryResult *result)
{
    return query_result_has_consequent(result) ? MEASURE_CONFIDENCE : MEASURE_SUPPORT;
}

/* Returns the output name of the protected unit of `privacy`: "person" or "basket". */
static inline const char *estimate_get_unit_name(const ResultPrivacy *privacy)
{
    return privacy->is_per_person ? "person" : "basket";
}

/* Fails with ERROR_FORBIDDEN if `measure` is valid only for exact counts. */
bool estimate_check_measure(Measure measure, GError **error);

/* Applies estimate_check_measure() to each measure that `query` outputs, sorts by or filters by. */
bool estimate_check_measures(const Query *query, GError **error);

/* Adds the note that identifies the counts of `result` as estimates, if `result->privacy` is set.
 */
void estimate_add_note(QueryResult *result);
