/* common/mining/sequences/pattern_counter.h: applies the result limit to concurrent workers. */
#pragma once

#include "common/base/budget.h"

/*
 * Adds the `*pending_count` patterns of one worker to the shared `*total_count`, and resets
 * `*pending_count`. Returns false, and cancels the job, if the total exceeds the result limit.
 */
static inline bool pattern_counter_flush(_Atomic uint64_t *total_count, uint32_t *pending_count,
                                         Budget *budget)
{
    uint64_t new_total = *total_count += *pending_count;
    *pending_count = 0;
    return budget_check_result_count(budget, new_total, "sequential patterns") &&
           !budget_is_stopped(budget);
}

/* Counts one pattern, and calls pattern_counter_flush() once per batch to avoid contention. */
static inline bool pattern_counter_increment(_Atomic uint64_t *total_count, uint32_t *pending_count,
                                             Budget *budget)
{
    constexpr uint32_t BATCH_PATTERN_COUNT = 1024;
    return ++*pending_count < BATCH_PATTERN_COUNT ||
           pattern_counter_flush(total_count, pending_count, budget);
}
