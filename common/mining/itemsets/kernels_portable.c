/*
 * The kernels in portable C, for any processor. These definitions are the reference for the SIMD
 * versions.
 */
#include "common/mining/itemsets/kernels.h"

#define KERNELS kernels_portable
#define KERNELS_NAME "portable"
#define LANE_BITS 1
#define FAST_EXTRACT false
#include "common/mining/itemsets/kernels_lanes.h"

static inline Lanes lanes_popcount(Lanes x)
{
    x -= x >> 1 & 0x5555555555555555;
    x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
    x = (x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f;
    x += x >> 8;
    x += x >> 16;
    return (x + (x >> 32)) & 0x7f;
}

/* Returns a mask in which bit i is set if lane i is at least `min_count`. */
static inline unsigned lanes_compare_ge_mask(Lanes x, uint32_t min_count)
{
    return (x[0] >= min_count) | (x[1] >= min_count) << 1;
}

/* Returns a mask in which bit i is set if value i, interpreted as unsigned, is below `bound`. */
static inline unsigned values_compare_lt_mask(Int32Lanes x, uint32_t bound)
{
    return ((uint32_t)x[0] < bound) | ((uint32_t)x[1] < bound) << 1 |
           ((uint32_t)x[2] < bound) << 2 | ((uint32_t)x[3] < bound) << 3;
}

/* Returns a vector whose lane i is row[selected[i]], for a row of `stride` words. */
static inline Lanes lanes_gather(const uint64_t *row, [[maybe_unused]] uint32_t stride,
                                 Lanes column_indexes)
{
    return (Lanes){row[column_indexes[0]], row[column_indexes[1]]};
}

/* Returns the bits of `word` that `mask` selects, packed into the low bits. */
static inline uint64_t bits_extract(uint64_t word, uint64_t mask)
{
    uint64_t packed_bits = 0;
    for (unsigned bit_index = 0; mask != 0; mask &= mask - 1, bit_index++)
        packed_bits |= (word >> __builtin_ctzll(mask) & 1) << bit_index;
    return packed_bits;
}

static uint32_t select_counts(const uint32_t *counts, uint32_t width, uint32_t min_count,
                              uint32_t *columns, uint32_t *selected_counts)
{
    uint32_t length = 0;
    for (uint32_t column = 0; column < width; column++) {
        columns[length] = column;
        selected_counts[length] = counts[column];
        length += counts[column] >= min_count;
    }
    return length;
}

#include "common/mining/itemsets/kernels_body.h"
