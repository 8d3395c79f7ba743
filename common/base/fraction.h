/*
 * common/base/fraction.h: exact rational representation of decimal input, so that threshold
 * comparisons have no rounding error.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A fraction in lowest terms. A zero denominator means that the value is not set. */
typedef struct {
    int64_t numerator;
    int64_t denominator;
} Fraction;

/*
 * Parses a number of up to 18 digits, such as "0.02", "2%", "-1.5", "2e-3" or "2/3". Fails with
 * ERROR_BAD_REQUEST.
 */
bool fraction_parse(const char *text, Fraction *fraction, GError **error);

/*
 * Formats `fraction` so that fraction_parse() yields the same value. Free the result with g_free().
 */
char *fraction_format(Fraction fraction);

static inline bool fraction_is_set(Fraction fraction)
{
    return fraction.denominator != 0;
}

static inline double fraction_to_double(Fraction fraction)
{
    return (double)fraction.numerator / (double)fraction.denominator;
}

/* Returns `fraction` times `total`, rounded up. `fraction` must be between 0 and 1. */
uint64_t fraction_multiply_ceil(Fraction fraction, uint64_t total);
