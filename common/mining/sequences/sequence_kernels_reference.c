/* The scalar version of the sequence kernels, with which tests compare the vectorized versions. */
#include "common/mining/sequences/sequence_kernels.h"

static void count_bits(const MaskMatrix *matrix, ExtensionBlock *blocks, uint32_t block_count,
                       uint32_t min_count, BlockCounts *counts)
{
    for (uint32_t b = 0; b < block_count; b++) {
        const uint32_t *masks = mask_matrix_get_masks(matrix, blocks[b]);
        for (unsigned bit = 0; bit < COLUMNS_PER_BLOCK; bit++) {
            uint32_t count = 0;
            for (uint32_t i = 0; i < matrix->row_count; i++)
                count +=
                    masks[(matrix->rows != nullptr ? matrix->rows[i] : i) * matrix->stride] >> bit &
                    1;
            counts[b][bit] = count;
            blocks[b].mask &= ~((uint32_t)(count < min_count) << bit);
        }
    }
}

static uint32_t select_values(const uint32_t *masks, unsigned bit, const uint32_t *values,
                              uint32_t length, uint32_t increment, uint32_t *out)
{
    uint32_t selected_count = 0;
    for (uint32_t i = 0; i < length; i++) {
        if (masks[i] >> bit & 1)
            out[selected_count++] = values[i] + increment;
    }
    return selected_count;
}

static uint32_t select_successors(const uint32_t *masks, uint8_t column, const uint32_t *values,
                                  uint32_t length, const uint8_t *columns, uint32_t *out)
{
    uint32_t selected_count =
        select_values(masks, column % COLUMNS_PER_BLOCK, values, length, 0, out);
    for (uint32_t i = 0; i < selected_count; i++) {
        do
            out[i]++;
        while (columns[out[i]] != column);
    }
    return selected_count;
}

const SequenceKernels sequence_kernels_reference = {"reference", count_bits, select_values,
                                                    select_successors};
