/*
 * common/mining/sequences/sequence_kernels.h: the inner loops of a sequence search, which are
 * compiled once for each instruction set.
 */
#pragma once

#include <stddef.h>

#include "common/mining/sequences/extension.h"

/*
 * An array of masks that a kernel reads is padded with zeros to a multiple of this length. An array
 * of values, which a kernel reads or writes, has capacity for this many extra values.
 */
enum { MASK_ARRAY_PADDING = 8 };

/* The number of bytes that `select_successors` may read from the index that it finds. */
enum { COLUMN_SEARCH_BYTES = 64 };

/* Selected rows of an array that has `stride` masks per row, from the block `first_block_index`. */
typedef struct {
    const uint32_t *masks;
    size_t stride;
    uint32_t first_block_index;
    uint32_t row_count;
    const uint32_t *rows; /* The selected rows, or nullptr for the first `row_count` rows. */
} MaskMatrix;

/* Returns the mask of `block` in the first row of the array of `matrix`. */
static inline const uint32_t *mask_matrix_get_masks(const MaskMatrix *matrix, ExtensionBlock block)
{
    return matrix->masks + (block_key_get_index(block.key) - matrix->first_block_index);
}

typedef struct {
    const char *name;
    /*
     * For each b below `block_count`, sets `counts[b][bit]` to the number of rows of `matrix` in
     * which the mask of `blocks[b]` has `bit` set. Clears from `blocks[b].mask` the bits whose
     * count is below `min_count`.
     */
    void (*count_bits)(const MaskMatrix *matrix, ExtensionBlock *blocks, uint32_t block_count,
                       uint32_t min_count, BlockCounts *counts);
    /*
     * Copies `values[i] + increment` to `out` for each i below `length` for which `masks[i]` has
     * `bit` set. Returns the number of values copied.
     */
    uint32_t (*select_values)(const uint32_t *masks, unsigned bit, const uint32_t *values,
                              uint32_t length, uint32_t increment, uint32_t *out);
    /*
     * Selects like `select_values`, by bit `column` modulo COLUMNS_PER_BLOCK, but writes for each
     * selected value the next higher index at which `columns` has `column`. That index must exist.
     */
    uint32_t (*select_successors)(const uint32_t *masks, uint8_t column, const uint32_t *values,
                                  uint32_t length, const uint8_t *columns, uint32_t *out);
} SequenceKernels;

/* The scalar reference version, and the versions of sequence_kernels_body.h. */
extern const SequenceKernels sequence_kernels_reference, sequence_kernels_portable,
    sequence_kernels_avx2;

/* Returns the version for the instruction set of the active itemset kernels. */
const SequenceKernels *sequence_kernels_get_active(void);
