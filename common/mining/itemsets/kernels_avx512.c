/*
 * The AVX-512 (with VPOPCNTDQ) implementation of the kernels. kernels_portable.c documents each
 * function.
 */
#include "common/mining/itemsets/kernels.h"

#ifdef __AVX512VPOPCNTDQ__
#include <immintrin.h>

#define KERNELS kernels_avx512
#define KERNELS_NAME "avx512"
#define LANE_BITS 3
#define FAST_EXTRACT true
#include "common/mining/itemsets/kernels_lanes.h"

static inline Lanes lanes_popcount(Lanes x)
{
    return (Lanes)_mm512_popcnt_epi64((__m512i)x);
}

static inline unsigned lanes_compare_ge_mask(Lanes x, uint32_t min_count)
{
    return _mm512_cmpge_epu64_mask((__m512i)x, _mm512_set1_epi64(min_count));
}

static inline unsigned values_compare_lt_mask(Int32Lanes x, uint32_t bound)
{
    return _mm512_cmplt_epu32_mask((__m512i)x, _mm512_set1_epi32((int)bound));
}

static inline __m512i permute_sixteen_words(const uint64_t *row, uint32_t width,
                                            Lanes column_indexes)
{
    return _mm512_permutex2var_epi64(_mm512_load_si512(row), (__m512i)column_indexes,
                                     _mm512_load_si512(row + (width > 8 ? 8 : 0)));
}

static inline Lanes lanes_gather(const uint64_t *row, uint32_t stride, Lanes column_indexes)
{
    if (stride <= 16)
        return (Lanes)permute_sixteen_words(row, stride, column_indexes);
    if (stride <= 32)
        return (Lanes)_mm512_mask_blend_epi64(
            (__mmask8)lanes_compare_ge_mask(column_indexes, 16),
            permute_sixteen_words(row, 16, column_indexes),
            permute_sixteen_words(row + 16, stride - 16, column_indexes));
    return (Lanes)_mm512_i64gather_epi64((__m512i)column_indexes, row, sizeof *row);
}

static inline uint64_t bits_extract(uint64_t word, uint64_t mask)
{
    return _pext_u64(word, mask);
}

static uint32_t select_counts(const uint32_t *counts, uint32_t width, uint32_t min_count,
                              uint32_t *columns, uint32_t *selected_counts)
{
    __m512i positions = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    uint32_t length = 0;
    for (uint32_t start = 0; start < width; start += 16) {
        __m512i values = _mm512_loadu_si512(counts + start);
        __mmask16 in_bounds_mask =
            _mm512_cmplt_epu32_mask(positions, _mm512_set1_epi32((int)width));
        __mmask16 mask =
            _mm512_mask_cmpge_epu32_mask(in_bounds_mask, values, _mm512_set1_epi32((int)min_count));
        _mm512_storeu_si512(selected_counts + length, _mm512_maskz_compress_epi32(mask, values));
        _mm512_storeu_si512(columns + length, _mm512_maskz_compress_epi32(mask, positions));
        length += (uint32_t)__builtin_popcount(mask);
        positions = _mm512_add_epi32(positions, _mm512_set1_epi32(16));
    }
    return length;
}

#include "common/mining/itemsets/kernels_body.h"
#endif
