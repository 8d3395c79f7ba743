#include "common/base/decimal.h"

#include <stdckdint.h>

constexpr int MAX_EXPONENT = 400;

static int64_t get_power_of_ten(unsigned exponent)
{
    int64_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

/* Sets `*number` to the normalized `mantissa` / 10^`scale`. Returns false on overflow. */
static bool create_decimal(__int128_t mantissa, int scale, Decimal *number)
{
    for (; scale > 0 && mantissa % 10 == 0; scale--)
        mantissa /= 10;
    for (; scale < 0; scale++) {
        if (ckd_mul(&mantissa, mantissa, 10))
            return false;
    }
    *number = (Decimal){(int64_t)mantissa, (unsigned)scale};
    return number->units == mantissa && number->scale <= DECIMAL_MAX_SCALE;
}

/* Skips the sign at `*cursor`, if there is one, and returns whether it is a minus sign. */
static bool read_sign(const char **cursor, const char *end)
{
    return *cursor < end && (**cursor == '-' || **cursor == '+') && *(*cursor)++ == '-';
}

static bool parse_exponent(const char *cursor, const char *end, int *exponent)
{
    bool is_negative = read_sign(&cursor, end);
    const char *start = cursor;
    for (; cursor < end && g_ascii_isdigit(*cursor) && *exponent <= MAX_EXPONENT; cursor++)
        *exponent = 10 * *exponent + (*cursor - '0');
    *exponent = is_negative ? -*exponent : *exponent;
    return cursor > start && cursor == end;
}

bool decimal_parse(const char *text, size_t length, Decimal *number)
{
    const char *end = text + length;
    bool is_negative = read_sign(&text, end);
    __int128_t mantissa = 0;
    int digit_count = 0;
    int point_index = -1;
    for (; text < end && digit_count <= MAX_EXPONENT; text++) {
        if (*text == '.' && point_index < 0) {
            point_index = digit_count;
            continue;
        }
        if ((unsigned)(*text - '0') > 9 || mantissa >> 120 != 0)
            break;
        mantissa = 10 * mantissa + (*text - '0');
        digit_count++;
    }
    int exponent = 0;
    return digit_count > 0 &&
           (text == end ||
            ((*text == 'e' || *text == 'E') && parse_exponent(text + 1, end, &exponent))) &&
           create_decimal(is_negative ? -mantissa : mantissa,
                          (point_index < 0 ? 0 : digit_count - point_index) - exponent, number);
}

char *decimal_format(char *out, Decimal number, unsigned min_scale)
{
    char digits[DECIMAL_TEXT_BYTES];
    unsigned digit_count = 0;
    uint64_t magnitude = number.units < 0 ? -(uint64_t)number.units : (uint64_t)number.units;
    for (; magnitude > 0 || digit_count <= number.scale; magnitude /= 10)
        digits[digit_count++] = (char)('0' + magnitude % 10);
    if (number.units < 0)
        *out++ = '-';
    while (digit_count > number.scale)
        *out++ = digits[--digit_count];
    if (MAX(number.scale, min_scale) > 0)
        *out++ = '.';
    while (digit_count > 0)
        *out++ = digits[--digit_count];
    for (unsigned scale = number.scale; scale < min_scale; scale++)
        *out++ = '0';
    return out;
}

bool decimal_to_units(Decimal number, unsigned scale, int64_t *units)
{
    if (scale < number.scale) {
        int64_t divisor = get_power_of_ten(number.scale - scale);
        *units = number.units / divisor + (number.units % divisor > 0);
        return true;
    }
    if (!ckd_mul(units, number.units, get_power_of_ten(scale - number.scale)))
        return true;
    *units = number.units < 0 ? INT64_MIN : INT64_MAX;
    return false;
}

bool decimal_multiply(Decimal left, Decimal right, Decimal *product)
{
    return create_decimal((__int128_t)left.units * right.units, (int)(left.scale + right.scale),
                          product);
}

double decimal_to_double(Decimal number)
{
    return (double)number.units / (double)get_power_of_ten(number.scale);
}

bool decimal_set_overflow_error(GError **error)
{
    return error_set(error, ERROR_BAD_DATA,
                     "a value or the sum of the values exceeds the limit of 18 digits, including "
                     "decimal places; round the values to fewer decimal places, or use a larger "
                     "unit");
}

void decimal_pack(Decimal number, Buffer *out)
{
    buffer_put_varint(out, zigzag_encode(number.units));
    buffer_put_varint(out, number.scale);
}

Decimal decimal_unpack(ByteReader *in)
{
    int64_t units = zigzag_decode(byte_reader_read_varint(in));
    return (Decimal){units, byte_reader_read_bounded(in, DECIMAL_MAX_SCALE)};
}
