/* The sequence kernels for the baseline instruction set. */
#include "common/mining/sequences/sequence_kernels.h"

#define KERNEL_TARGET

static inline uint32_t get_sign_bits(const void *lanes)
{
    uint32_t bits = 0;
    for (unsigned lane = 0; lane < MASK_ARRAY_PADDING; lane++)
        bits |= ((const uint32_t *)lanes)[lane] >> 31 << lane;
    return bits;
}

static inline uint32_t compress_lanes(const void *lanes, uint32_t lane_bits, uint32_t *out)
{
    uint32_t lane_count = 0;
    for (; lane_bits != 0; lane_bits &= lane_bits - 1)
        out[lane_count++] = ((const uint32_t *)lanes)[__builtin_ctz(lane_bits)];
    return lane_count;
}

static inline uint32_t find_column(const uint8_t *columns, uint32_t start, uint8_t column)
{
    while (columns[start] != column)
        start++;
    return start;
}

#include "common/mining/sequences/sequence_kernels_body.h"

const SequenceKernels sequence_kernels_portable = {"portable", count_bits, select_values,
                                                   select_successors};
