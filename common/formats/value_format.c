#include "common/formats/value_format.h"

#include <math.h>
#include <string.h>

/* The powers of ten that a double represents exactly. */
static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Writes the last `n_digits` digits of `value`, with leading zeros. */
static char *put_digits(char *out, uint64_t value, unsigned n_digits)
{
    static const char digit_pairs[] = "00010203040506070809101112131415161718192021222324"
                                      "25262728293031323334353637383940414243444546474849"
                                      "50515253545556575859606162636465666768697071727374"
                                      "75767778798081828384858687888990919293949596979899";
    char *cursor = out + n_digits;
    for (; cursor - out >= 2; value /= 100) {
        cursor -= 2;
        memcpy(cursor, digit_pairs + 2 * (value % 100), 2);
    }
    if (cursor > out)
        *out = (char)('0' + value % 10);
    return out + n_digits;
}

char *value_format_integer(char *out, uint64_t value)
{
    unsigned n_digits = 1;
    for (uint64_t remaining_value = value; remaining_value >= 10; remaining_value /= 10)
        n_digits++;
    return put_digits(out, value, n_digits);
}

/* Writes `scaled_value` / 10^decimals. */
static char *put_fixed_point(char *out, bool is_negative, uint64_t scaled_value, unsigned decimals)
{
    if (is_negative)
        *out++ = '-';
    if (decimals >= 19 || scaled_value < (uint64_t)powers_of_ten[decimals])
        return put_digits(mempcpy(out, "0.", 2), scaled_value, decimals);
    uint64_t unit = (uint64_t)powers_of_ten[decimals];
    out = value_format_integer(out, scaled_value / unit);
    *out++ = '.';
    return put_digits(out, scaled_value % unit, decimals);
}

static char *put_scientific_notation(char *out, const char *format, double value)
{
    return out + strlen(g_ascii_formatd(out, TEXT_NUMBER_BYTES, format, value));
}

/* Returns `magnitude` * 10^decimals, rounded to an integer without intermediate rounding errors. */
static uint64_t scale_to_integer(double magnitude, unsigned decimals)
{
    int exponent = 0;
    uint64_t mantissa = (uint64_t)(frexp(magnitude, &exponent) * 0x1p53);
    uint64_t power_of_five = (uint64_t)(powers_of_ten[decimals] / (double)(1U << decimals));
    int shift = 53 - exponent - (int)decimals;
    return ((uint64_t)((unsigned __int128)mantissa * power_of_five >> (shift - 1)) + 1) / 2;
}

/*
 * Formats `value` without printf() where possible, because printf() is ten times slower and would
 * dominate the time to write a list of rules.
 */
char *value_format_double(char *out, double value)
{
    double magnitude = fabs(value);
    if (magnitude == 0)
        return value_format_integer(out, 0);
    if (magnitude < 1e-6 || magnitude >= 1e13)
        return put_scientific_notation(out, "%.17g", value);
    /* Seventeen significant digits always round-trip. */
    unsigned decimals = 17;
    while (magnitude * powers_of_ten[decimals] >= 1e17)
        decimals--;
    while (decimals < 22 && magnitude * powers_of_ten[decimals] < 1e16)
        decimals++;
    uint64_t scaled_value = scale_to_integer(magnitude, decimals);
    /*
     * Try 15 and 16 significant digits, which often round-trip too. Dividing two exactly
     * representable doubles rounds the same way as a decimal parser, so the division tests the
     * round trip.
     */
    const uint64_t candidates[] = {(scaled_value + 50) / 100, (scaled_value + 5) / 10};
    for (unsigned i = 0; i < 2; i++) {
        unsigned candidate_decimals = decimals - 2 + i;
        if (candidates[i] <= UINT64_C(1) << 53 &&
            (double)candidates[i] / powers_of_ten[candidate_decimals] == magnitude) {
            scaled_value = candidates[i];
            decimals = candidate_decimals;
            break;
        }
    }
    out = put_fixed_point(out, value < 0, scaled_value, decimals);
    while (out[-1] == '0')
        out--;
    return out - (out[-1] == '.');
}

char *value_format_rounded(char *out, double value, unsigned decimals)
{
    double scaled_value = fabs(value) * powers_of_ten[decimals];
    if (value != 0 && (scaled_value < 1 || scaled_value >= 1e12))
        return put_scientific_notation(out, "%.1e", value);
    return put_fixed_point(out, value < 0, (uint64_t)llround(scaled_value), decimals);
}

char *value_format_time(int64_t unix_us)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_us / G_USEC_PER_SEC);
    return time != nullptr ? g_date_time_format_iso8601(time) : g_strdup("");
}

size_t value_format_get_display_width(const char *text)
{
    size_t width = 0;
    for (; *text != '\0'; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(c) ? 0 : 1 + (size_t)g_unichar_iswide(c);
    }
    return width;
}
