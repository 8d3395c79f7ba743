#include "common/base/fraction.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"

enum { MAX_DIGITS = 18, MAX_EXPONENT = 400 };

static int64_t compute_gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

static bool multiply_by_power_of_ten(int64_t *value, long exponent)
{
    for (; exponent > 0; exponent--) {
        if (ckd_mul(value, *value, 10))
            return false;
    }
    return true;
}

/* Parses digits with an optional decimal point into the value `*digits` * 10^`*exponent`. */
static bool parse_decimal(const char **text, int64_t *digits, long *exponent)
{
    bool has_digits = false;
    bool is_after_point = false;
    /*
     * Zero digits not yet applied to `*digits`. Deferring them prevents overflow from trailing
     * zeros.
     */
    long pending_zero_count = 0;
    for (;; ++*text) {
        if (**text == '.' && !is_after_point) {
            is_after_point = true;
            continue;
        }
        if (!g_ascii_isdigit(**text))
            break;
        has_digits = true;
        *exponent -= is_after_point;
        pending_zero_count++;
        if (**text == '0')
            continue;
        if (!multiply_by_power_of_ten(digits, pending_zero_count) ||
            ckd_add(digits, *digits, **text - '0'))
            return false;
        pending_zero_count = 0;
    }
    *exponent += pending_zero_count;
    return has_digits;
}

static bool parse_fraction(const char *text, Fraction *fraction)
{
    bool is_negative = *text == '-';
    text += is_negative || *text == '+';
    int64_t numerator = 0;
    int64_t denominator = 1;
    long exponent = 0;
    if (!parse_decimal(&text, &numerator, &exponent))
        return false;
    if (*text == 'e' || *text == 'E' || *text == '/') {
        char *end = nullptr;
        long number = strtol(text + 1, &end, 10);
        if (end == text + 1)
            return false;
        if (*text == '/')
            denominator = number;
        else
            exponent += CLAMP(number, -MAX_EXPONENT, MAX_EXPONENT);
        text = end;
    }
    text += strspn(text, " ");
    if (*text == '%') {
        exponent -= 2;
        text++;
    }
    if (numerator == 0)
        exponent = 0;
    if (*text != '\0' || denominator <= 0 || denominator == INT64_MAX ||
        !multiply_by_power_of_ten(&numerator, exponent) ||
        !multiply_by_power_of_ten(&denominator, -exponent))
        return false;
    int64_t divisor = compute_gcd(numerator, denominator);
    *fraction = (Fraction){(is_negative ? -numerator : numerator) / divisor, denominator / divisor};
    return true;
}

bool fraction_parse(const char *text, Fraction *fraction, GError **error)
{
    g_autofree char *trimmed_text = g_strstrip(g_strdup(text));
    return parse_fraction(trimmed_text, fraction) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is not a number of at most %d digits, such as 0.02 or 2%%", text,
                     MAX_DIGITS);
}

char *fraction_format(Fraction fraction)
{
    int64_t power = 1;
    for (int decimal_count = 1; decimal_count <= MAX_DIGITS; decimal_count++) {
        power *= 10;
        if (power % fraction.denominator != 0)
            continue;
        int64_t magnitude = imaxabs(fraction.numerator);
        return g_strdup_printf("%s%" PRId64 ".%0*" PRId64, fraction.numerator < 0 ? "-" : "",
                               magnitude / fraction.denominator, decimal_count,
                               magnitude % fraction.denominator * (power / fraction.denominator));
    }
    return g_strdup_printf("%" PRId64 "/%" PRId64, fraction.numerator, fraction.denominator);
}

uint64_t fraction_multiply_ceil(Fraction fraction, uint64_t total)
{
    unsigned __int128 product = (unsigned __int128)fraction.numerator * total;
    return (uint64_t)((product + fraction.denominator - 1) / fraction.denominator);
}
