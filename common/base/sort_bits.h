/*
 * common/base/sort_bits.h: packs the fields of an element into few keys for sort.h.
 *
 * Every key after the first costs one or two cache misses, so the fields are concatenated in a
 * compact order-preserving encoding. Each key is a 64-bit window on that bit string.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    /*
     * The number of bits left to append before the end of the 64-bit window. `key` is complete once
     * this count is zero or negative.
     */
    int64_t remaining_bits;
} SortBits;

static inline SortBits sort_bits_from_depth(uint32_t depth)
{
    return (SortBits){0, 64 * ((int64_t)depth + 1)};
}

/* Appends `value`, which must be representable in `width` bits. `width` is at most 64. */
static inline void sort_bits_add(SortBits *bits, uint64_t value, unsigned width)
{
    bits->remaining_bits -= width;
    if (bits->remaining_bits >= 0 && bits->remaining_bits < 64)
        bits->key |= value << bits->remaining_bits;
    else if (bits->remaining_bits < 0 && bits->remaining_bits > -64)
        bits->key |= value >> -bits->remaining_bits;
}

/*
 * Appends `value`, which must be at least 1, in Elias gamma code, with the unary length prefix
 * encoded as 1 bits.
 */
static inline void sort_bits_add_gamma(SortBits *bits, uint32_t value)
{
    unsigned extra_bits = g_bit_storage(value) - 1;
    sort_bits_add(bits, (((UINT64_C(2) << extra_bits) - 3) << extra_bits) + value,
                  2 * extra_bits + 1);
}

/* Appends `value` so that greater values sort first. */
static inline void sort_bits_add_descending(SortBits *bits, uint32_t value)
{
    unsigned width = g_bit_storage(value);
    sort_bits_add(bits, 32 - width, 5);
    sort_bits_add(bits, (UINT64_C(1) << width) - 1 - value, width);
}

/* Appends the ascending `values` in delta encoding, so that a list sorts before its extensions. */
static inline void sort_bits_add_list(SortBits *bits, const uint32_t *values, uint32_t length)
{
    for (uint32_t i = 0, next = 0; i < length && bits->remaining_bits > 0; next = values[i++] + 1)
        sort_bits_add_gamma(bits, values[i] - next + 2);
    sort_bits_add_gamma(bits, 1);
}
