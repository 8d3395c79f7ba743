/*
 * common/base/key_sort.h: radix sort of fixed-width keys that have no payload. Unlike sort.h, it
 * moves the keys themselves, so every memory access is sequential.
 */
#pragma once

#include "common/base/budget.h"

/* `length` consecutive keys, each of `width` words with the most significant word first. */
typedef struct {
    uint64_t *words;
    size_t length;
    uint32_t width;
} KeyArray;

/*
 * Sorts each of the `n_arrays` `arrays` in ascending order. On failure, records the error in
 * `budget`, which cancels the job.
 */
void key_sort_arrays(const KeyArray *arrays, size_t n_arrays, unsigned n_threads, Budget *budget);
