/*
 * The AVX2, BMI2 and POPCNT implementation of the kernels. kernels_portable.c documents each
 * function.
 */
#include "common/mining/itemsets/kernels.h"

#ifdef __AVX2__
#include <immintrin.h>

#define KERNELS kernels_avx2
#define KERNELS_NAME "avx2"
#define LANE_BITS 2
#define FAST_EXTRACT true
#include "common/mining/itemsets/kernels_lanes.h"

/*
 * Returns the population count of each lane. See Mula, Kurz and Lemire, "Faster population counts
 * using AVX2 instructions" (2018).
 */
static inline Lanes lanes_popcount(Lanes x)
{
    __m256i table =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i low_nibble_counts = _mm256_shuffle_epi8(table, (__m256i)(x & 0x0f0f0f0f0f0f0f0f));
    __m256i high_nibble_counts = _mm256_shuffle_epi8(table, (__m256i)(x >> 4 & 0x0f0f0f0f0f0f0f0f));
    return (Lanes)_mm256_sad_epu8(_mm256_add_epi8(low_nibble_counts, high_nibble_counts),
                                  _mm256_setzero_si256());
}

static inline unsigned lanes_compare_ge_mask(Lanes x, uint32_t min_count)
{
    return (unsigned)_mm256_movemask_pd((__m256d)(x - min_count)) ^ 0xf;
}

static inline unsigned values_compare_lt_mask(Int32Lanes x, uint32_t bound)
{
    /* Unlike the - operator on signed lanes, the intrinsic wraps around. */
    __m256i difference = _mm256_sub_epi32((__m256i)x, _mm256_set1_epi32((int32_t)bound));
    return (unsigned)_mm256_movemask_ps((__m256)_mm256_andnot_si256((__m256i)x, difference));
}

static inline Lanes lanes_gather(const uint64_t *row, [[maybe_unused]] uint32_t stride,
                                 Lanes column_indexes)
{
    return (Lanes){row[column_indexes[0]], row[column_indexes[1]], row[column_indexes[2]],
                   row[column_indexes[3]]};
}

static inline uint64_t bits_extract(uint64_t word, uint64_t mask)
{
    return _pext_u64(word, mask);
}

/* Returns a mask whose bit i is set if counts[i] exceeds `threshold`, for 32 counts. */
static inline uint64_t compare_counts(const uint32_t *counts, __m256i threshold)
{
    const __m256i_u *vectors = (const __m256i_u *)counts;
    __m256i bytes =
        _mm256_packs_epi16(_mm256_packs_epi32(_mm256_cmpgt_epi32(vectors[0], threshold),
                                              _mm256_cmpgt_epi32(vectors[1], threshold)),
                           _mm256_packs_epi32(_mm256_cmpgt_epi32(vectors[2], threshold),
                                              _mm256_cmpgt_epi32(vectors[3], threshold)));
    /* The pack instructions interleave the 128-bit halves, which the permutation reverses. */
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

static uint32_t select_counts(const uint32_t *counts, uint32_t width, uint32_t min_count,
                              uint32_t *columns, uint32_t *selected_counts)
{
    enum { GROUP_COLUMNS = 64, UNROLLED_COLUMNS = 4 };
    uint32_t length = 0;
    uint32_t start = 0;
    __m256i threshold = _mm256_set1_epi32((int)min_count - 1);
    /*
     * In a wide class, few columns are frequent. Extracting UNROLLED_COLUMNS of them at a time,
     * whether or not the group has that many, avoids most branch mispredictions.
     */
    for (; start + GROUP_COLUMNS <= width; start += GROUP_COLUMNS) {
        uint64_t mask = compare_counts(counts + start, threshold) |
                        compare_counts(counts + start + GROUP_COLUMNS / 2, threshold) << 32;
        uint32_t *out = columns + length;
        length += (uint32_t)__builtin_popcountll(mask);
        do {
            for (int i = 0; i < UNROLLED_COLUMNS; i++, mask &= mask - 1)
                *out++ = start + (uint32_t)_tzcnt_u64(mask);
        } while (mask != 0);
    }
    for (uint32_t i = 0; i < length; i++)
        selected_counts[i] = counts[columns[i]];
    for (; start < width; start += 8) {
        __m256i values = _mm256_loadu_si256((const __m256i *)(counts + start));
        __m256i is_frequent = _mm256_cmpgt_epi32(values, threshold);
        uint32_t mask = _bzhi_u32(_mm256_movemask_ps((__m256)is_frequent), MIN(width - start, 8));
        /* Expand each mask bit to a byte, to extract the indexes of the selected lanes. */
        uint64_t lanes = _pext_u64(0x0706050403020100, _pdep_u64(mask, 0x0101010101010101) * 0xff);
        __m256i lane_indexes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)lanes));
        _mm256_storeu_si256((__m256i *)(selected_counts + length),
                            _mm256_permutevar8x32_epi32(values, lane_indexes));
        _mm256_storeu_si256((__m256i *)(columns + length),
                            _mm256_add_epi32(lane_indexes, _mm256_set1_epi32((int)start)));
        length += (uint32_t)__builtin_popcount(mask);
    }
    return length;
}

#include "common/mining/itemsets/kernels_body.h"
#endif
