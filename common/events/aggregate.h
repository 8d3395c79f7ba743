/*
 * common/events/aggregate.h: count, sum, minimum and maximum of values, grouped by key and period.
 *
 * Sums are stored without rounding, as in Shewchuk, "Adaptive Precision Floating-Point Arithmetic
 * and Fast Robust Geometric Predicates" (1997), so they depend neither on the order of the values
 * nor on their partitioning.
 */
#pragma once

#include "common/base/buffer.h"

enum { AGGREGATE_MAX_ROWS = 500000, AGGREGATE_MAX_MOVING_PERIODS = 1000 };

typedef struct Aggregate Aggregate;

[[nodiscard]] Aggregate *aggregate_new(Budget *budget);
void aggregate_free(Aggregate *aggregate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Aggregate, aggregate_free)

/*
 * Adds `value` to the row for `key` ("" if there is no key) and `period_us`. On failure, including
 * more than AGGREGATE_MAX_ROWS rows, records the error in the aggregate's budget, which cancels the
 * job.
 */
bool aggregate_add(Aggregate *aggregate, const char *key, int64_t period_us, double value);

void aggregate_pack(const Aggregate *aggregate, Buffer *out);

/* Merges the output of aggregate_pack() into `aggregate`. The input is untrusted. */
bool aggregate_merge(Aggregate *aggregate, ByteReader *in, GError **error);

typedef struct {
    const char *key; /* The grouping key, which the Aggregate owns. */
    int64_t period_us;
    uint64_t count;
    double sum, min, max;
} AggregateRow;

/*
 * Returns the rows sorted by key, then period, or nullptr if the budget is exhausted. Each row also
 * aggregates the periods with the same key that start at most `lookback_us` earlier. Free the array
 * with budget_free().
 */
AggregateRow *aggregate_compute_rows(Aggregate *aggregate, int64_t lookback_us, size_t *n_rows);
