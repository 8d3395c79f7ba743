/* common/base/proportion.h: confidence intervals and tests for binomial proportions. */
#pragma once

#include <stdint.h>

#include "common/base/interval.h"

/* A binomial sample, such as the baskets with an itemset among all baskets. */
typedef struct {
    uint32_t success_count, trial_count;
} Proportion;

/* Returns the observed ratio of `sample`, or NAN if `sample` has no trials. */
double proportion_get_ratio(Proportion sample);

/* Returns the 95% Wilson score interval of `sample`. The bounds are NAN if it has no trials. */
Interval proportion_compute_interval(Proportion sample);

/*
 * Returns the 95% interval of the ratio of `sample` minus that of the independent `baseline`, by
 * Newcombe's hybrid score method (1998). The bounds are NAN if either has no trials.
 */
Interval proportion_compute_difference_interval(Proportion sample, Proportion baseline);

/*
 * Returns the natural logarithm of the p-value of Fisher's one-sided exact test for a higher ratio
 * in `sample` than in `baseline`. The trial counts must sum to less than 2^32.
 */
double proportion_compute_one_sided_log_p(Proportion sample, Proportion baseline);

/*
 * Returns the natural logarithm of the two-sided p-value for different ratios in `sample` and
 * `baseline`: twice the smaller one-sided p-value, and at most 1.
 */
double proportion_compute_two_sided_log_p(Proportion sample, Proportion baseline);
