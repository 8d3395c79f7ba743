/* The sequence kernels for processors with AVX2 and BMI2. */
#include "common/mining/sequences/sequence_kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL_TARGET [[gnu::target("avx2,bmi,bmi2,popcnt")]]

KERNEL_TARGET static inline uint32_t get_sign_bits(const void *lanes)
{
    return (uint32_t)_mm256_movemask_ps(_mm256_loadu_ps(lanes));
}

KERNEL_TARGET static inline uint32_t compress_lanes(const void *lanes, uint32_t lane_bits,
                                                    uint32_t *out)
{
    /* Each 4-bit field of `lane_indexes` is the index of a selected lane. */
    uint32_t lane_indexes = _pext_u32(0x76543210, _pdep_u32(lane_bits, 0x11111111) * 0xf);
    __m256i permutation = _mm256_srlv_epi32(_mm256_set1_epi32((int)lane_indexes),
                                            _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    _mm256_storeu_si256((__m256i_u *)out,
                        _mm256_permutevar8x32_epi32(_mm256_loadu_si256(lanes), permutation));
    return (uint32_t)__builtin_popcount(lane_bits);
}

KERNEL_TARGET static inline uint32_t find_column(const uint8_t *columns, uint32_t start,
                                                 uint8_t column)
{
    __m256i pattern = _mm256_set1_epi8((char)column);
    for (;; start += COLUMN_SEARCH_BYTES) {
        const __m256i_u *vectors = (const __m256i_u *)(columns + start);
        uint32_t low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(vectors[0], pattern));
        uint64_t high = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(vectors[1], pattern));
        if (__builtin_expect((high << 32 | low) != 0, 1))
            return start + (uint32_t)__builtin_ctzll(high << 32 | low);
    }
}

#include "common/mining/sequences/sequence_kernels_body.h"

const SequenceKernels sequence_kernels_avx2 = {"avx2", count_bits, select_values,
                                               select_successors};
#endif
