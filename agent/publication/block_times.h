/*
 * agent/publication/block_times.h: determines which blocks a time range selects.
 *
 * The selection depends only on rounded intervals, so varying a bound of the range cannot reveal
 * the timestamp of a single basket.
 */
#pragma once

#include "agent/publication/calendar.h"
#include "common/dataset/snapshot.h"
#include "common/query/query.h"

/* The interval of a block without baskets. */
#define BLOCK_TIMES_EMPTY ((TimeInterval){INT64_MAX, INT64_MIN})

/* Widens the exact interval of a block to contain `time_us`, which may be SEGMENT_NO_TIME. */
static inline void block_times_add_time(TimeInterval *block, int64_t time_us)
{
    block->from_us = MIN(block->from_us, time_us);
    block->before_us = MAX(block->before_us, time_us + (time_us != SEGMENT_NO_TIME));
}

/*
 * Widens each interval in `blocks` to boundaries of the calendar unit that matches the block's
 * duration. An interval is not widened past the coarsest boundary between the block and an adjacent
 * block, nor past the second that contains `snapshot_time_us` unless the block has later baskets.
 * Returns false if `budget` is exhausted or cancelled.
 */
[[nodiscard]] bool block_times_round_bounds(TimeInterval *blocks, size_t block_count,
                                            int64_t snapshot_time_us, Budget *budget);

/*
 * Returns the interval from `query->from` to `query->before`. An unset bound becomes INT64_MIN or
 * INT64_MAX.
 */
TimeInterval block_times_get_range(const Query *query);

/* The time range that a selection of blocks covers. */
typedef struct {
    /* The span of the selected blocks, or BLOCK_TIMES_EMPTY if no block is selected. */
    TimeInterval range;
    bool is_partial; /* True if a block that is not selected overlaps `range`. */
} BlockCoverage;

/*
 * Sets `is_selected[i]` to whether the rounded interval `blocks[i]` lies inside `range`, and
 * returns the coverage. A block that contains a basket without a timestamp is never selected.
 */
BlockCoverage block_times_select_blocks(const TimeInterval *blocks, size_t block_count,
                                        TimeInterval range, bool *is_selected);

/* Adds a note to `snapshot` that states the time range in `coverage`. */
void block_times_add_note(Snapshot *snapshot, BlockCoverage coverage);
