/* proxy/watches/window_patterns.h: the patterns of one window, indexed for fast comparison. */
#pragma once

#include "proxy/watches/events.h"

/* The patterns of a window and their counts. Reference-counted, and immutable once shared. */
typedef struct {
    Dictionary *patterns; /* Pattern texts in the format of pattern_text.h, in result order. */
    /*
     * The count of each pattern, indexed by pattern id. The count is zero for an explicitly listed
     * pattern that is absent or below `floor`, the minimum cell size.
     */
    uint32_t *counts;
    uint32_t baskets, floor;
} WindowPatterns;

/*
 * Creates an empty pattern set with space for `capacity` patterns. If an allocation fails, this
 * function and the others in this header record the error in the budget, which cancels the job.
 */
[[nodiscard]] WindowPatterns *window_patterns_new(size_t capacity, uint32_t baskets, uint32_t floor,
                                                  Budget *budget);
bool window_patterns_add(WindowPatterns *window, const char *pattern, uint32_t count);

WindowPatterns *window_patterns_from_result(QueryResult *result);

/* window_patterns_ref() and window_patterns_unref() accept nullptr. */
WindowPatterns *window_patterns_ref(WindowPatterns *window);
void window_patterns_unref(WindowPatterns *window);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WindowPatterns, window_patterns_unref)

/* Returns the count of `pattern`, or zero if it is not in `window`. */
uint32_t window_patterns_get_count(const WindowPatterns *window, const char *pattern);

/*
 * Returns the counts of `pattern` in both windows, with COUNT_UNKNOWN for a count that is absent or
 * below the minimum cell size. The returned struct borrows `status` and `pattern`.
 */
PatternChange window_patterns_make_change(const WindowPatterns *current_window,
                                          const WindowPatterns *previous_window, const char *status,
                                          const char *pattern);

typedef struct {
    /*
     * PatternChange elements whose strings are borrowed from the compared windows. The caller frees
     * the array.
     */
    GArray *changes;
    size_t added_count, removed_count, unchanged_count;
} WindowComparison;

/*
 * Compares the patterns of `current_window` with those of an earlier window. Unless
 * `should_include_unchanged` is set, lists only the added and removed patterns.
 */
WindowComparison window_patterns_compare(const WindowPatterns *current_window,
                                         const WindowPatterns *previous_window,
                                         bool should_include_unchanged);

void window_patterns_pack(const WindowPatterns *window, Buffer *out);
[[nodiscard]] WindowPatterns *window_patterns_unpack(ByteReader *in, Budget *budget);
