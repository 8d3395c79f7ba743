/*
 * common/protocol/masked_vector.h: masked counts, of which only the sum over all sites is
 * meaningful.
 *
 * The encoding is the number of counts, each count in 1, 2 or 4 bytes, and MASKED_CHECKSUM_COUNT
 * checksums in 4 bytes, all little-endian and with a mask added. Sums wrap around at their width.
 * The size depends only on the step. The checksums are linear, so the sites' checksums add up to
 * those of the totals: they disclose nothing further, and mismatch if the masks have not cancelled
 * or a reply was corrupted.
 */
#pragma once

#include "common/protocol/count_vector.h"

enum { MASKED_CHECKSUM_COUNT = 16, MASKED_CHECKSUM_BYTES = 4 * MASKED_CHECKSUM_COUNT };

/* Returns the smallest width in bytes that can represent totals up to `max_total_count`. */
static inline unsigned masked_vector_get_width(uint32_t max_total_count)
{
    return max_total_count > UINT16_MAX ? 4 : max_total_count > UINT8_MAX ? 2 : 1;
}

static inline size_t masked_vector_get_size(size_t length, unsigned width)
{
    return length * width + MASKED_CHECKSUM_BYTES;
}

/*
 * Encodes `counts` and their checksums into masked_vector_get_size() bytes at `out`, without a
 * mask.
 */
void masked_vector_encode(uint8_t *out, const CountVector *counts, unsigned width);

/*
 * Adds `source` to `destination`, or subtracts `source` if `should_subtract` is true. Both are
 * `size` bytes of integers of `width` bytes each, which may be 1, 2, 4 or 8.
 */
void masked_vector_combine(uint8_t *destination, const uint8_t *source, size_t size, unsigned width,
                           bool should_subtract);

/* Adds the encoded vector `source`, of `length` counts and their checksums, to `sum`. */
void masked_vector_add(uint8_t *sum, const uint8_t *source, size_t length, unsigned width);

/* Reads `length` totals from the sum of all sites' vectors. Returns whether the checksums match. */
bool masked_vector_decode(const uint8_t *sum, size_t length, unsigned width, uint32_t *counts);
