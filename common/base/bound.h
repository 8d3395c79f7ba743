/*
 * common/base/bound.h: a numeric comparison bound, whose value may be too small or too large for a
 * Fraction.
 */
#pragma once

#include "common/base/fraction.h"

/* A numeric comparison bound. A zeroed Bound is unset. */
typedef struct {
    /* The exact value. Unset if a Fraction cannot represent the value, as with 1e-100. */
    Fraction exact_value;
    long double value; /* The nearest floating-point value. */
} Bound;

/*
 * Parses any `text` that fraction_parse() accepts, or any decimal whose magnitude is from 1e-4900
 * to 1e4900. Fails with ERROR_BAD_REQUEST.
 */
[[nodiscard]] bool bound_parse(const char *text, Bound *bound, GError **error);

/*
 * Formats `bound` for bound_parse(), exact to 18 significant digits. Free the result with g_free().
 */
[[nodiscard]] char *bound_format(Bound bound);

static inline bool bound_is_set(Bound bound)
{
    return fraction_is_set(bound.exact_value) || bound.value != 0;
}
