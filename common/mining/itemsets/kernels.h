/*
 * common/mining/itemsets/kernels.h: the inner counting loops (kernels), with one implementation for
 * each instruction set.
 */
#pragma once

#include "common/mining/itemsets/prefix_class.h"

/* Kernels may read and write this many elements past the end of a list. */
enum { KERNEL_PADDING = 64 };

/* A pseudo column that every basket contains. */
#define NO_COLUMN UINT32_MAX

/*
 * A matrix with one bit per basket and column. The words of all columns for the same 64 baskets are
 * contiguous, so one vector spans several columns and counting needs no horizontal sum. A basket
 * that represents several identical ones appears once per set bit of its weight, in a word whose
 * bits have weight 2^shift.
 */
typedef struct {
    uint64_t *words; /* The matrix bits: `n_words` rows of `stride` words. */
    uint8_t *shifts; /* The weight exponent of each row. Rows with equal exponents are adjacent. */
    uint32_t n_words, n_columns, stride;
} BitMatrix;

/* Initializes an empty `matrix` with capacity for `n_words` rows. */
static inline bool bit_matrix_init(BitMatrix *matrix, size_t n_words, uint32_t n_columns,
                                   Arena *arena)
{
    uint32_t stride = (n_columns + 7) & ~7U;
    size_t size = n_words * stride;
    uint64_t *words = arena_alloc_cache_aligned(arena, size * sizeof *words + n_words);
    *matrix = (BitMatrix){words, words != nullptr ? (uint8_t *)(words + size) : nullptr, 0,
                          n_columns, stride};
    return words != nullptr;
}

/*
 * Batch size for concatenating the prefixes of many rows. Iterating over each row separately would
 * mispredict a branch at the end of each row, which costs more than processing the row's few cells.
 * Both arrays of GatheredCells have capacity for one row beyond this size.
 */
enum { GATHER_BATCH_CELLS = 1024 };
typedef struct {
    uint32_t *cells;
    uint32_t *tags; /* For each cell, the weight or the index of its row. */
    uint32_t length;
} GatheredCells;

typedef struct {
    const char *name;
    /* Counts how often each of the first `width` columns occurs together with `column`. */
    void (*count_columns)(const BitMatrix *matrix, uint32_t column, uint32_t width,
                          uint32_t *counts);
    /*
     * Runs count_columns for each member from `first_index` to `end_index` (exclusive), and
     * concatenates the counts. A member's count with itself is set to zero.
     */
    void (*count_rows)(const BitMatrix *matrix, uint32_t first_index, uint32_t end_index,
                       bool has_witnesses, uint32_t *counts);
    /*
     * Counts how often each subset of up to six `selected_columns` occurs together with `column`.
     * Returns a mask of the subsets whose count is at least `min_count`. The count of the empty
     * subset is undefined.
     */
    uint64_t (*count_lattice)(const BitMatrix *matrix, uint32_t column,
                              const uint32_t *selected_columns, uint32_t n_selected,
                              uint32_t min_count, uint32_t *counts);
    /*
     * Copies to `out` the `selected_columns` of the baskets that contain `column`. Reads up to
     * SELECTED_PADDING elements past the end of `selected_columns`.
     */
    bool (*project_columns)(const BitMatrix *matrix, uint32_t column,
                            const uint32_t *selected_columns, uint32_t n_selected, BitMatrix *out,
                            Arena *arena);
    /*
     * Writes the index of each entry of `counts` that is at least `min_count` to `columns`, and its
     * value to `selected_counts`. Returns the number of such entries.
     */
    uint32_t (*select_counts)(const uint32_t *counts, uint32_t width, uint32_t min_count,
                              uint32_t *columns, uint32_t *selected_counts);
    /*
     * Sorts distinct `values` below 2^31 into `sorted_values`, in quadratic time but without
     * branches.
     */
    void (*sort_values)(const uint32_t *values, uint32_t length, uint32_t *sorted_values);
    /*
     * Gathers the columns below `width` from `rows` (see rows.h), starting at row `first_index`,
     * until row `end_index` or GATHER_BATCH_CELLS is reached. Returns the index of the next row.
     */
    uint32_t (*gather_rows)(const uint32_t *const *rows, uint32_t first_index, uint32_t end_index,
                            uint32_t width, bool should_tag_with_index, GatheredCells *out);
    /* Transposes a 64 by 64 bit matrix, so that bit j of word i becomes bit i of word j. */
    void (*transpose_words)(uint64_t *words);
    /*
     * For each of the `n_indexes` elements of `indexes`, adds to `counts` the number of bits that
     * are set both in `bitmap` and in the bitmap at `bitmaps` + index * `stride`. Each bitmap is
     * aligned to 64 bytes, and `n_words` is a multiple of 8.
     */
    void (*count_intersections)(const uint64_t *bitmap, uint32_t n_words, const uint64_t *bitmaps,
                                size_t stride, const uint32_t *indexes, uint32_t n_indexes,
                                uint32_t *counts);
} Kernels;

/*
 * Returns the fastest kernels that this processor supports, unless the environment variable
 * FEDMINE_KERNELS or kernels_set_active() selects another kernel set.
 */
const Kernels *kernels_get_active(void);

/*
 * Returns the supported kernel set at `index`, or nullptr past the last one. Index 0 is the
 * portable set.
 */
const Kernels *kernels_get_supported(size_t index);

/* Overrides the active kernels. For tests only. */
void kernels_set_active(const Kernels *kernels);

extern const Kernels kernels_portable, kernels_avx2, kernels_avx512;
