/*
 * common/mining/itemsets/kernels_lanes.h: vector types of 2^LANE_BITS words. The including file
 * defines LANE_BITS.
 */
#pragma once

#include <stdint.h>
#include <string.h>

enum { LANES = 1 << LANE_BITS };

typedef uint64_t Lanes __attribute__((vector_size(8 * LANES), may_alias));
typedef uint32_t HalfLanes __attribute__((vector_size(4 * LANES)));
typedef int32_t Int32Lanes __attribute__((vector_size(8 * LANES)));

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Returns a vector whose lane i is i. */
ALWAYS_INLINE Lanes lanes_get_indexes(void)
{
    static const uint64_t indexes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    Lanes lanes;
    memcpy(&lanes, indexes, sizeof lanes);
    return lanes;
}

ALWAYS_INLINE Lanes lanes_load_widened(const uint32_t *values)
{
    HalfLanes narrow_lanes;
    memcpy(&narrow_lanes, values, sizeof narrow_lanes);
    return __builtin_convertvector(narrow_lanes, Lanes);
}

ALWAYS_INLINE void lanes_store_narrow(uint32_t *values, Lanes lanes)
{
    HalfLanes narrow_lanes = __builtin_convertvector(lanes, HalfLanes);
    memcpy(values, &narrow_lanes, sizeof narrow_lanes);
}
