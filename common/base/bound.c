#include "common/base/bound.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"

/* Returns false unless `text` is a decimal, with an optional exponent and "%", that is in range. */
static bool parse_decimal(const char *text, long double *value)
{
    char *end = nullptr;
    errno = 0;
    *value = strtold(text, &end);
    if (errno != 0 || end == text || strspn(text, " \t+-.0123456789eE") < (size_t)(end - text))
        return false;
    end += strspn(end, " \t");
    if (*end == '%') {
        *value /= 100;
        end++;
    }
    return end[strspn(end, " \t")] == '\0' &&
           (*value == 0 || (fabsl(*value) >= 1e-4900L && fabsl(*value) <= 1e4900L));
}

bool bound_parse(const char *text, Bound *bound, GError **error)
{
    Fraction exact_fraction = {};
    long double decimal_value = 0;
    bool is_decimal = parse_decimal(text, &decimal_value);
    if (fraction_parse(text, &exact_fraction, nullptr)) {
        long double value =
            (long double)exact_fraction.numerator / (long double)exact_fraction.denominator;
        /* Use the fraction only if parsing preserved every significant digit of `text`. */
        if (is_decimal ? fabsl(value - decimal_value) <= 4 * LDBL_EPSILON * fabsl(decimal_value)
                       : strchr(text, '/') != nullptr) {
            *bound = (Bound){exact_fraction, value};
            return true;
        }
    }
    *bound = (Bound){.value = decimal_value};
    return is_decimal ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is not a number such as 0.02, 2%% or 1e-100 with an exponent from "
                     "-4900 to 4900",
                     text);
}

char *bound_format(Bound bound)
{
    return fraction_is_set(bound.exact_value) ? fraction_format(bound.exact_value)
                                              : g_strdup_printf("%.*Lg", LDBL_DIG, bound.value);
}
