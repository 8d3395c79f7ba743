/*
 * common/protocol/noisy_steps.h: the encoding that the steps of a differentially private release
 * share. docs/reference/differential-privacy.md defines the measurements.
 *
 * A candidate list is its CandidateKind, whether it is centered, and its basket weight. For
 * CANDIDATES_LISTED, a list of distinct catalog indexes and a list of distinct itemsets follow.
 * Each itemset is its size and its ascending positions in the list of catalog indexes.
 *
 * A noisy vector is its values and then their checksum, each as a little-endian 64-bit integer in
 * units of 1 / NOISY_WEIGHT_SCALE. In a roster, a mask is added to each integer, modulo 2^64.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    CANDIDATES_CATALOG, /* Every catalog item is a candidate. */
    CANDIDATES_LISTED,
} CandidateKind;

/* The fixed-point weight of a protected unit whose contribution is not clipped. */
constexpr uint64_t NOISY_WEIGHT_SCALE = 1 << 12;

constexpr uint32_t NOISY_MAX_CANDIDATE_COUNT = 1 << 20;
constexpr uint32_t NOISY_MAX_ITEMSET_SIZE = 64;
constexpr uint32_t NOISY_MAX_BASKET_WEIGHT = 1 << 10;
constexpr uint32_t NOISY_MAX_BIN_COUNT = 48;

/* Returns the largest squared norm in histogram bin `bin`: 1, 2, 3, 4, 6, 8, 12, 16 and so on. */
static inline uint32_t noisy_steps_get_bin_bound(uint32_t bin)
{
    return bin == 0 ? 1 : (3 - bin % 2) << (bin - 1) / 2;
}

/* Returns the squared L2 sensitivity of a sum of contributions clipped to `squared_bound`. */
static inline uint64_t noisy_steps_get_squared_sensitivity(uint32_t squared_bound)
{
    return NOISY_WEIGHT_SCALE * NOISY_WEIGHT_SCALE * squared_bound;
}

/*
 * Returns the number of noise shares that remain unknown to the proxy and one colluding site, for a
 * roster of `member_count` sites. `member_count` is zero for a site outside a roster.
 */
static inline uint32_t noisy_steps_count_honest_sites(uint32_t member_count)
{
    return member_count > 1 ? member_count - 1 : 1;
}

/* Returns a linear checksum, so that the sites' checksums add up to the checksum of the totals. */
static inline uint64_t noisy_steps_compute_checksum(const uint64_t *values, size_t length)
{
    uint64_t checksum = 0;
    for (size_t i = 0; i < length; i++)
        checksum += (2 * i + 1) * values[i];
    return checksum;
}
