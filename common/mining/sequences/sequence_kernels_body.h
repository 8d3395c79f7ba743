/*
 * common/mining/sequences/sequence_kernels_body.h: the kernels, written with vector types.
 *
 * The including file defines KERNEL_TARGET, the attributes of each function; get_sign_bits(), which
 * returns the most significant bit of each of the eight lanes at its argument; compress_lanes(),
 * which copies the lanes that are selected by `lane_bits` to the first lanes of `out`; and
 * find_column(), which returns the first index from `start` at which `columns` has `column`.
 */
#pragma once

#include <glib.h>
#include <string.h>

#include "common/mining/sequences/sequence_kernels.h"

enum { LANE_COUNT = 8 };
static_assert((int)LANE_COUNT == (int)MASK_ARRAY_PADDING);

typedef uint32_t MaskLanes [[gnu::vector_size(32)]];
typedef uint8_t ByteLanes [[gnu::vector_size(32)]];

enum { MAX_BLOCKS_PER_PASS = 4, BYTES_PER_MASK = sizeof(uint32_t) };

/*
 * Implements count_bits() for at most MAX_BLOCKS_PER_PASS blocks, in one pass over the rows. Each
 * block has 32 byte-sized counters, of which byte k of lane j counts bit 8k + j.
 */
KERNEL_TARGET [[gnu::always_inline]] static inline void
count_bits_in_one_pass(const MaskMatrix matrix, ExtensionBlock *blocks, size_t block_count,
                       uint32_t min_count, BlockCounts *counts)
{
    const MaskLanes lane_bits = (MaskLanes){1, 2, 4, 8, 16, 32, 64, 128} * 0x01010101U;
    const uint32_t *masks[MAX_BLOCKS_PER_PASS];
#pragma GCC unroll 4
    for (size_t b = 0; b < block_count; b++)
        masks[b] = mask_matrix_get_masks(&matrix, blocks[b]);
    size_t start = 0;
    do {
        ByteLanes counters[MAX_BLOCKS_PER_PASS] = {};
        size_t end = MIN(start + UINT8_MAX, matrix.row_count);
        for (size_t i = start; i < end; i++) {
            size_t offset = (matrix.rows != nullptr ? matrix.rows[i] : i) * matrix.stride;
#pragma GCC unroll 4
            for (size_t b = 0; b < block_count; b++)
                counters[b] -=
                    (ByteLanes)((ByteLanes)(lane_bits & masks[b][offset]) == (ByteLanes)lane_bits);
        }
#pragma GCC unroll 4
        for (size_t b = 0; b < block_count; b++) {
            uint32_t infrequent_bits = 0;
#pragma GCC unroll 4
            for (size_t k = 0; k < BYTES_PER_MASK; k++) {
                MaskLanes totals = {};
                if (start > 0)
                    memcpy(&totals, counts[b] + k * LANE_COUNT, sizeof totals);
                totals += (MaskLanes)counters[b] >> 8 * k & UINT8_MAX;
                memcpy(counts[b] + k * LANE_COUNT, &totals, sizeof totals);
                totals -= min_count;
                infrequent_bits |= get_sign_bits(&totals) << k * LANE_COUNT;
            }
            blocks[b].mask &= end < matrix.row_count ? UINT32_MAX : ~infrequent_bits;
        }
        start = end;
    } while (start < matrix.row_count);
}

KERNEL_TARGET static void count_bits(const MaskMatrix *matrix, ExtensionBlock *blocks,
                                     uint32_t block_count, uint32_t min_count, BlockCounts *counts)
{
    uint32_t b = 0;
    for (; b + MAX_BLOCKS_PER_PASS <= block_count; b += MAX_BLOCKS_PER_PASS)
        count_bits_in_one_pass(*matrix, blocks + b, MAX_BLOCKS_PER_PASS, min_count, counts + b);
    if (block_count - b == 1)
        count_bits_in_one_pass(*matrix, blocks + b, 1, min_count, counts + b);
    else if (block_count - b == 2)
        count_bits_in_one_pass(*matrix, blocks + b, 2, min_count, counts + b);
    else if (block_count - b == 3)
        count_bits_in_one_pass(*matrix, blocks + b, 3, min_count, counts + b);
}

KERNEL_TARGET static inline uint32_t select_values(const uint32_t *masks, unsigned bit,
                                                   const uint32_t *values, uint32_t length,
                                                   uint32_t increment, uint32_t *out)
{
    uint32_t *end = out;
    for (size_t start = 0; start < length; start += LANE_COUNT) {
        MaskLanes mask_lanes;
        MaskLanes value_lanes;
        memcpy(&mask_lanes, masks + start, sizeof mask_lanes);
        memcpy(&value_lanes, values + start, sizeof value_lanes);
        mask_lanes <<= COLUMNS_PER_BLOCK - 1 - bit;
        value_lanes += increment;
        end += compress_lanes(&value_lanes, get_sign_bits(&mask_lanes), end);
    }
    return (uint32_t)(end - out);
}

KERNEL_TARGET static uint32_t select_successors(const uint32_t *masks, uint8_t column,
                                                const uint32_t *values, uint32_t length,
                                                const uint8_t *columns, uint32_t *out)
{
    uint32_t selected_count =
        select_values(masks, column % COLUMNS_PER_BLOCK, values, length, 1, out);
    for (uint32_t i = 0; i < selected_count; i++)
        out[i] = find_column(columns, out[i], column);
    return selected_count;
}
