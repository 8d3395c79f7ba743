#include "common/protocol/masked_vector.h"

/*
 * Invokes `call` with `width` as a compile-time constant, so that the compiler vectorizes its loop.
 */
#define DISPATCH_BY_WIDTH(width, call, ...)                                                        \
    ((width) == 1   ? call(__VA_ARGS__, 1)                                                         \
     : (width) == 2 ? call(__VA_ARGS__, 2)                                                         \
                    : call(__VA_ARGS__, 4))

static inline uint32_t load_value(const uint8_t *address, unsigned width)
{
    uint16_t value16 = 0;
    uint32_t value32 = 0;
    memcpy(width == 4 ? (void *)&value32 : &value16, address, width == 1 ? 0 : width);
    return width == 1 ? *address : width == 2 ? GUINT16_FROM_LE(value16) : GUINT32_FROM_LE(value32);
}

static inline void store_value(uint8_t *address, uint32_t value, unsigned width)
{
    if (width == 1)
        *address = (uint8_t)value;
    else if (width == 2)
        memcpy(address, &(uint16_t){GUINT16_TO_LE((uint16_t)value)}, 2);
    else
        memcpy(address, &(uint32_t){GUINT32_TO_LE(value)}, 4);
}

static inline void encode_counts(uint8_t *restrict out, const uint32_t *restrict counts,
                                 size_t length, unsigned width)
{
    for (size_t i = 0; i < length; i++)
        store_value(out + i * width, counts[i], width);
}

static inline void decode_counts(uint32_t *restrict counts, const uint8_t *restrict in,
                                 size_t length, unsigned width)
{
    for (size_t i = 0; i < length; i++)
        counts[i] = load_value(in + i * width, width);
}

/*
 * Adds `source` to `destination` if `sign_mask` is zero, and subtracts `source` if `sign_mask` is
 * all ones.
 */
static inline void combine_values(uint8_t *restrict destination, const uint8_t *restrict source,
                                  size_t size, uint32_t sign_mask, unsigned width)
{
    for (size_t i = 0; i < size / width; i++) {
        uint32_t term = (load_value(source + i * width, width) ^ sign_mask) - sign_mask;
        store_value(destination + i * width, load_value(destination + i * width, width) + term,
                    width);
    }
}

/* Adds or subtracts like combine_values(), for a width of eight bytes. */
static void combine_64_bit_values(uint8_t *restrict destination, const uint8_t *restrict source,
                                  size_t size, uint64_t sign_mask)
{
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        uint64_t sum = 0;
        uint64_t term = 0;
        memcpy(&sum, destination + offset, sizeof sum);
        memcpy(&term, source + offset, sizeof term);
        sum = GUINT64_TO_LE(GUINT64_FROM_LE(sum) + (GUINT64_FROM_LE(term) ^ sign_mask) - sign_mask);
        memcpy(destination + offset, &sum, sizeof sum);
    }
}

/* Computes Fletcher's two running sums, in independent lanes so that the loop is vectorized. */
static void write_checksums(uint8_t *out, const uint32_t *counts, size_t length)
{
    enum { LANES = MASKED_CHECKSUM_COUNT / 2 };
    uint32_t sums[LANES] = {0};
    uint32_t weighted_sums[LANES] = {0};
    size_t start = 0;
    for (; start + LANES <= length; start += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            sums[lane] += counts[start + lane];
            weighted_sums[lane] += sums[lane];
        }
    }
    uint32_t tail_counts[LANES] = {0};
    for (size_t i = start; i < length; i++)
        tail_counts[i - start] = counts[i];
    for (size_t lane = 0; lane < LANES; lane++) {
        store_value(out + 8 * lane, sums[lane] + tail_counts[lane], 4);
        store_value(out + 8 * lane + 4, weighted_sums[lane] + sums[lane] + tail_counts[lane], 4);
    }
}

void masked_vector_encode(uint8_t *out, const CountVector *counts, unsigned width)
{
    DISPATCH_BY_WIDTH(width, encode_counts, out, counts->counts, counts->length);
    write_checksums(out + counts->length * width, counts->counts, counts->length);
}

void masked_vector_combine(uint8_t *destination, const uint8_t *source, size_t size, unsigned width,
                           bool should_subtract)
{
    if (width == sizeof(uint64_t))
        combine_64_bit_values(destination, source, size, should_subtract ? UINT64_MAX : 0);
    else
        DISPATCH_BY_WIDTH(width, combine_values, destination, source, size,
                          should_subtract ? UINT32_MAX : 0);
}

void masked_vector_add(uint8_t *sum, const uint8_t *source, size_t length, unsigned width)
{
    size_t size = length * width;
    masked_vector_combine(sum, source, size, width, false);
    masked_vector_combine(sum + size, source + size, MASKED_CHECKSUM_BYTES, 4, false);
}

bool masked_vector_decode(const uint8_t *sum, size_t length, unsigned width, uint32_t *counts)
{
    uint8_t checksums[MASKED_CHECKSUM_BYTES];
    DISPATCH_BY_WIDTH(width, decode_counts, counts, sum, length);
    write_checksums(checksums, counts, length);
    return memcmp(sum + length * width, checksums, sizeof checksums) == 0;
}
