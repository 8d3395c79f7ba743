/* common/base/decimal.h: exact decimal numbers, stored as scaled 64-bit integers. */
#pragma once

#include "common/base/buffer.h"

/* The number `units` / 10^`scale`. A normalized Decimal has the smallest possible `scale`. */
typedef struct {
    int64_t units;
    unsigned scale;
} Decimal;

constexpr unsigned DECIMAL_MAX_SCALE = 18;

/* The buffer size for decimal_format() with a `min_scale` of at most 6, and a NUL terminator. */
enum { DECIMAL_TEXT_BYTES = 32 };

static inline Decimal decimal_normalize(Decimal number)
{
    while (number.scale > 0 && number.units % 10 == 0)
        number = (Decimal){number.units / 10, number.scale - 1};
    return number;
}

/*
 * Parses the `length` bytes at `text`, such as "-12.50" or "1e6", into the normalized `*number`.
 * Returns false if the text is malformed or the number is not representable.
 */
[[nodiscard]] bool decimal_parse(const char *text, size_t length, Decimal *number);

/*
 * Writes `number` with at least `min_scale` decimal places and without a NUL terminator. Returns
 * the end of the text.
 */
char *decimal_format(char *out, Decimal number, unsigned min_scale);

/*
 * Sets `*units` to `number` in units of 10^-`scale`, rounded up. Returns false, and saturates
 * `*units`, on overflow.
 */
bool decimal_to_units(Decimal number, unsigned scale, int64_t *units);

/* Sets `*product` to the normalized product of `left` and `right`. Returns false on overflow. */
[[nodiscard]] bool decimal_multiply(Decimal left, Decimal right, Decimal *product);

double decimal_to_double(Decimal number);

/* Sets `error` to the ERROR_BAD_DATA for values that are not representable, and returns false. */
bool decimal_set_overflow_error(GError **error);

void decimal_pack(Decimal number, Buffer *out);

/* Reads a Decimal that decimal_pack() wrote. Sets the error flag of `in` on malformed input. */
Decimal decimal_unpack(ByteReader *in);

/* Maps signed integers to unsigned ones so that small magnitudes have short varints. */
static inline uint64_t zigzag_encode(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t zigzag_decode(uint64_t code)
{
    return (int64_t)(code >> 1 ^ -(code & 1));
}
