#include "agent/publication/block_times.h"

#include <stdlib.h>

#include "common/query/query_time.h"
#include "common/query/window.h"

static int compare_times(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static size_t count_earlier_times(const int64_t *sorted_times_us, size_t count, int64_t time_us)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sorted_times_us[middle] < time_us)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_all_timestamps(TimeInterval block)
{
    return block.from_us < block.before_us && block.before_us != SEGMENT_NO_TIME;
}

bool block_times_round_bounds(TimeInterval *blocks, size_t block_count, int64_t snapshot_time_us,
                              Budget *budget)
{
    budget_auto int64_t *earliest_us = budget_alloc(budget, block_count, sizeof *earliest_us);
    budget_auto int64_t *latest_us = budget_alloc(budget, block_count, sizeof *latest_us);
    if (earliest_us == nullptr || latest_us == nullptr)
        return false;
    size_t timestamped_block_count = 0;
    for (size_t i = 0; i < block_count; i++) {
        if (!has_all_timestamps(blocks[i]))
            continue;
        earliest_us[timestamped_block_count] = blocks[i].from_us;
        latest_us[timestamped_block_count++] = blocks[i].before_us - 1;
    }
    qsort(earliest_us, timestamped_block_count, sizeof *earliest_us, compare_times);
    qsort(latest_us, timestamped_block_count, sizeof *latest_us, compare_times);
    int64_t snapshot_end_us =
        calendar_get_enclosing_interval(snapshot_time_us, snapshot_time_us).before_us;
    for (TimeInterval *block = blocks; block < blocks + block_count; block++) {
        if (!has_all_timestamps(*block)) {
            if (block->from_us != SEGMENT_NO_TIME)
                block->from_us = INT64_MIN;
            continue;
        }
        TimeInterval rounded_interval =
            calendar_get_enclosing_interval(block->from_us, block->before_us - 1);
        size_t previous_count =
            count_earlier_times(latest_us, timestamped_block_count, block->from_us);
        size_t next_index =
            count_earlier_times(earliest_us, timestamped_block_count, block->before_us);
        int64_t boundary_us = 0;
        if (previous_count > 0 &&
            calendar_find_boundary(latest_us[previous_count - 1], block->from_us, &boundary_us))
            rounded_interval.from_us = MAX(rounded_interval.from_us, boundary_us);
        if (next_index < timestamped_block_count &&
            calendar_find_boundary(block->before_us - 1, earliest_us[next_index], &boundary_us))
            rounded_interval.before_us = MIN(rounded_interval.before_us, boundary_us);
        if (block->before_us <= snapshot_end_us)
            rounded_interval.before_us = MIN(rounded_interval.before_us, snapshot_end_us);
        *block = rounded_interval;
    }
    return true;
}

TimeInterval block_times_get_range(const Query *query)
{
    return (TimeInterval){query->from.is_set ? query->from.unix_us : INT64_MIN,
                          query->before.is_set ? query->before.unix_us : INT64_MAX};
}

BlockCoverage block_times_select_blocks(const TimeInterval *blocks, size_t block_count,
                                        TimeInterval range, bool *is_selected)
{
    BlockCoverage coverage = {BLOCK_TIMES_EMPTY, false};
    for (size_t i = 0; i < block_count; i++) {
        is_selected[i] = has_all_timestamps(blocks[i]) && blocks[i].from_us >= range.from_us &&
                         blocks[i].before_us <= range.before_us;
        if (!is_selected[i])
            continue;
        coverage.range.from_us = MIN(coverage.range.from_us, blocks[i].from_us);
        coverage.range.before_us = MAX(coverage.range.before_us, blocks[i].before_us);
    }
    for (size_t i = 0; i < block_count; i++)
        coverage.is_partial |= !is_selected[i] && blocks[i].from_us < coverage.range.before_us &&
                               blocks[i].before_us > coverage.range.from_us;
    return coverage;
}

void block_times_add_note(Snapshot *snapshot, BlockCoverage coverage)
{
    if (!has_all_timestamps(coverage.range)) {
        g_ptr_array_add(snapshot->notes, g_strdup("the time range contains no complete block of "
                                                  "baskets, which the site's floor requires"));
        return;
    }
    g_autofree char *start_text = query_time_format((TimeBound){true, coverage.range.from_us});
    g_autofree char *end_text = query_time_format((TimeBound){true, coverage.range.before_us});
    g_ptr_array_add(
        snapshot->notes,
        g_strdup_printf("the site's floor aligns the range to blocks: from %s and before %s%s",
                        start_text, end_text,
                        coverage.is_partial ? ", excluding blocks that are only partly in the range"
                                            : ""));
}
