/*
 * common/knowledge/noise_filter.h: decides whether a difference between two results exceeds the
 * noise of differentially private estimates. The tests are Bonferroni-corrected, so that noise
 * alone yields any reported change with a probability of at most about 5% per comparison.
 */
#pragma once

#include "common/query/estimate.h"

typedef struct {
    const QueryResult *results[2];
    /* The largest standard errors in each result, which are assumed for a pattern that it lacks. */
    StandardErrors max_errors[2];
    Measure measure;
    double significance_level; /* The corrected two-sided level of one test. */
} NoiseFilter;

/* Fails if `result` cannot be compared by `measure` when either version contains estimates. */
bool noise_filter_check_result(const QueryResult *result, Measure measure, GError **error);

/* Returns a filter for `pattern_count` patterns. It borrows the two ranked `results`. */
NoiseFilter noise_filter_create(const QueryResult *const results[2], Measure measure,
                                size_t pattern_count);

/* Returns the counts and standard errors of pattern `index` of `result`. */
NoisyCounts noise_filter_load_counts(const QueryResult *result, size_t index);

/* Returns whether the measure differs significantly between the two patterns at `indexes`. */
bool noise_filter_accepts_difference(const NoiseFilter *filter, const uint32_t indexes[2]);

/*
 * Returns whether pattern `index` of result `side` exceeds every threshold of the other result
 * significantly, so that noise cannot explain its absence from that result.
 */
bool noise_filter_accepts_absence(const NoiseFilter *filter, int side, size_t index);
