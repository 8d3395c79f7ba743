#include "common/mining/sequences/size_probe.h"

#include <stdlib.h>

/*
 * With a maximum gap or span, a row is searched from START_OFFSET_COUNT evenly spaced events, and
 * each search follows only the first MAX_MATCH_COUNT matches of each prefix of the probe.
 */
enum { START_OFFSET_COUNT = 16, MAX_MATCH_COUNT = 32 };

/* The exclusive range of events that can extend one match, and the span end of that match. */
typedef struct {
    uint32_t start, end, span_end;
} MatchWindow;

bool size_probe_extend_path(Extension *path, uint32_t size)
{
    uint32_t half_size = size / 2;
    for (uint32_t period = 1; period <= half_size; period++) {
        if (memcmp(path + half_size - period, path + half_size, half_size * sizeof *path) != 0)
            continue;
        for (uint32_t i = size; i < PATH_CAPACITY; i++)
            path[i] = path[i - period];
        return true;
    }
    return false;
}

static int compare_events(const void *left, const void *right)
{
    uint32_t left_event = *(const uint32_t *)left;
    uint32_t right_event = *(const uint32_t *)right;
    return (left_event > right_event) - (left_event < right_event);
}

static bool has_column(const SequenceIndex *index, uint32_t event, uint32_t column)
{
    if (index->event_columns != nullptr && column < UINT8_MAX)
        return index->event_columns[event] == column;
    uint32_t start = index->column_starts[column];
    return bsearch(&event, index->column_events + start, index->column_starts[column + 1] - start,
                   sizeof event, compare_events) != nullptr;
}

/* Returns whether `event` has the columns of the `size` `extensions`. */
static bool has_columns(const SequenceIndex *index, uint32_t event, const Extension *extensions,
                        uint32_t size)
{
    uint32_t i = 0;
    while (i < size && has_column(index, event, extension_get_column(extensions[i])))
        i++;
    return i == size;
}

/*
 * Replaces the `window_count` `windows` with those of their first events that have the columns of
 * the `size` `extensions`. Returns the new number of windows.
 */
static uint32_t advance_windows(const SequenceIndex *index, const Extension *extensions,
                                uint32_t size, MatchWindow *windows, uint32_t window_count)
{
    MatchWindow next_windows[MAX_MATCH_COUNT];
    uint32_t max_count = sequence_index_has_upper_limit(index) ? MAX_MATCH_COUNT : 1;
    uint32_t next_count = 0;
    for (uint32_t i = 0; i < window_count; i++) {
        uint32_t end =
            MIN(windows[i].end, i + 1 < window_count ? windows[i + 1].start : UINT32_MAX);
        for (uint32_t event = windows[i].start; event < end && next_count < max_count; event++) {
            if (!has_columns(index, event, extensions, size))
                continue;
            uint32_t span_end =
                MIN(windows[i].span_end, (index->span_ends ?: index->row_ends)[event]);
            next_windows[next_count++] = (MatchWindow){
                sequence_index_get_window_start(index, event),
                MIN(span_end, (index->window_ends ?: index->row_ends)[event]), span_end};
        }
    }
    memcpy(windows, next_windows, next_count * sizeof *windows);
    return next_count;
}

/* Returns whether a match of `path` is found that starts at or after `first_event` in its row. */
static bool find_match(const SequenceIndex *index, const Extension *path, uint32_t first_event)
{
    MatchWindow windows[MAX_MATCH_COUNT] = {
        {first_event, index->row_ends[first_event], UINT32_MAX}};
    uint32_t window_count = 1;
    for (uint32_t start = 0, end = 1; start < PATH_CAPACITY && window_count > 0; start = end++) {
        while (end < PATH_CAPACITY && extension_get_kind(path[end]) == EXTENSION_LAST_EVENT)
            end++;
        window_count = advance_windows(index, path + start, end - start, windows, window_count);
    }
    return window_count > 0;
}

uint32_t size_probe_count_rows(const SequenceIndex *index, const Extension *path, Budget *budget)
{
    uint32_t event_count = 0;
    for (uint32_t i = 0; i < PATH_CAPACITY; i++)
        event_count += extension_get_kind(path[i]) == EXTENSION_NEW_EVENT;
    if (index->max_row_length < event_count)
        return 0;
    uint32_t offset_count = sequence_index_has_upper_limit(index) ? START_OFFSET_COUNT : 1;
    uint32_t row_count = 0;
    for (uint32_t start = 0; start < index->event_count && !budget_is_stopped(budget);
         start = index->row_ends[start]) {
        uint64_t length = index->row_ends[start] - start;
        bool has_match = false;
        for (uint32_t i = 0; i < offset_count && length >= event_count && !has_match; i++)
            has_match = find_match(index, path,
                                   start + (uint32_t)((length - event_count) * i / offset_count));
        row_count += has_match;
    }
    return row_count;
}
