/*
 * common/base/sort.h: radix sort on multi-word keys, for millions of elements with long common
 * prefixes.
 */
#pragma once

#include <string.h>

#include "common/base/dictionary.h"

/*
 * Stores the key of `element` at index `depth` in `*key`. Elements are sorted in ascending order of
 * their first differing key. Returns false if `element` has no key at `depth`; the callback must
 * then return false for all elements with equal preceding keys.
 */
typedef bool (*SortKey)(const void *context, uint32_t element, uint32_t depth, uint64_t *key);

/*
 * Returns the indexes below `count` in sorted order, or nullptr if the budget is exhausted. Free
 * the result with budget_free().
 */
uint32_t *sort_compute_permutation(size_t count, SortKey get_key, const void *context,
                                   unsigned n_threads, Budget *budget);

/*
 * Returns the ids of `texts`, sorted by the code points of their strings, or nullptr if the budget
 * is exhausted. Free the result with budget_free().
 */
uint32_t *sort_dictionary_ids(const Dictionary *texts, Budget *budget);

/*
 * Reorders the budget-allocated array `*array` according to `permutation`, retaining `count`
 * elements.
 */
bool sort_apply_permutation(void *array, size_t size, const uint32_t *permutation, size_t count,
                            Budget *budget);

/*
 * Sorts `values` with insertion sort, which is efficient for the short, nearly sorted item list of
 * one pattern.
 */
static inline void sort_with_insertion_sort(uint32_t *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint32_t value = values[i];
        size_t position = i;
        for (; position > 0 && values[position - 1] > value; position--)
            values[position] = values[position - 1];
        values[position] = value;
    }
}

/* Returns a SortKey value whose ascending order is that of `value`, which must not be NAN. */
static inline uint64_t sort_get_double_key(double value)
{
    /* Adding 0.0 converts -0.0 to +0.0. */
    value += 0.0;
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return value < 0 ? ~bits : bits | UINT64_C(1) << 63;
}

/* Sorts an array of any length in ascending order. */
void sort_uint32_array(uint32_t *values, size_t count);

/* Comparators of uint32_t and uint64_t values, for qsort() and bsearch(). */
int sort_compare_uint32(const void *a, const void *b);
int sort_compare_uint64(const void *a, const void *b);
