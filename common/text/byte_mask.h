/* common/text/byte_mask.h: computes a bit mask of the separator positions in a 64-byte block. */
#pragma once

#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { BYTE_MASK_BYTES = 64 };

/*
 * Returns a mask in which bit i is set if byte i of `block` is LF, CR, `separator1` or
 * `separator2`.
 */
static inline uint64_t byte_mask_find_separators(const char *block, char separator1,
                                                 char separator2)
{
    uint64_t mask = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
    for (unsigned offset = 0; offset < BYTE_MASK_BYTES; offset += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(block + offset));
        __m128i line_ends = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
                                         _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
        __m128i separators = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(separator1)),
                                          _mm_cmpeq_epi8(bytes, _mm_set1_epi8(separator2)));
        mask |= (uint64_t)_mm_movemask_epi8(_mm_or_si128(line_ends, separators)) << offset;
    }
#else
    for (unsigned i = 0; i < BYTE_MASK_BYTES; i++) {
        char byte = block[i];
        mask |= (uint64_t)(byte == '\n' || byte == '\r' || byte == separator1 || byte == separator2)
                << i;
    }
#endif
    return mask;
}
