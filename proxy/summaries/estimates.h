/*
 * proxy/summaries/estimates.h: estimates a query's result over a stream's entire history, with
 * error bounds.
 */
#pragma once

#include "common/mining/sketches/history_steps.h"

typedef struct {
    char *pattern; /* The itemset or rule, in the text format of pattern_text.h. */
    CountBounds count;
    /* Lower and upper bounds on the confidence, if the pattern is a rule. */
    double confidence_lower_bound, confidence_upper_bound;
} Estimate;

typedef struct {
    uint64_t basket_count;
    uint64_t sample_size; /* Number of sampled baskets, for estimates from the sample. */
    /* Maximum count error, as in LossyCounter, for estimates from the lossy counters. */
    uint64_t max_error;
    GArray *list; /* The Estimate entries, in rank order. */
    GPtrArray *notes;
} Estimates;

void estimates_clear(Estimates *estimates);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Estimates, estimates_clear)

/*
 * Fails with ERROR_BAD_REQUEST if `query` cannot be estimated from the lossy counters, or from the
 * sample if `is_from_sample` is set.
 */
bool estimates_check(const Query *query, bool is_from_sample, GError **error);

/*
 * Computes `estimates` from the sites' lossy counters or from their sample. `federation` must have
 * been opened for a summary of this query, and `estimates` must be zero-initialized.
 */
bool estimates_from_lossy_counters(Estimates *estimates, Federation *federation, const Query *query,
                                   GError **error);
bool estimates_from_sample(Estimates *estimates, Federation *federation, GError **error);
