/*
 * common/base/correction.h: the multiple-testing correction used for adjusted p-values.
 *
 * This is a weighted Bonferroni correction, following Webb, "Layered critical values" (2008). The
 * patterns of one size form a layer. Each layer has a fixed share of the significance level, which
 * is divided equally among all patterns that the search could have produced in that layer.
 */
#pragma once

#include "common/base/budget.h"

/*
 * The p-value correction factor for each pattern size. An empty correction (`length` 0) multiplies
 * every p-value by 1.
 */
typedef struct {
    /* Element i is the natural logarithm of the factor for patterns of i + 1 items or edges. */
    double *log_factors;
    uint32_t length;
} Correction;

/* Frees `correction->log_factors` and leaves the correction empty. */
void correction_clear(Correction *correction);

/*
 * Resets `correction` to `length` factors of 1. If allocation fails, records the error in `budget`
 * and returns false.
 */
[[nodiscard]] bool correction_reset(Correction *correction, uint32_t length, Budget *budget);

/*
 * Sets the factor for patterns of `size`. `log_pattern_count` is the natural logarithm of the
 * number of possible patterns of that size. The search space has one layer for each size from
 * `min_size` to `max_size`, and `size` must be in that range.
 */
void correction_set_layer(Correction *correction, uint32_t size, double log_pattern_count,
                          uint32_t min_size, uint32_t max_size);

/*
 * Returns the natural logarithm of the factor for patterns of `size`. Sizes above
 * `correction->length` use the factor of the last layer.
 */
static inline double correction_get_log_factor(const Correction *correction, uint32_t size)
{
    return correction->length > 0 ? correction->log_factors[CLAMP(size, 1, correction->length) - 1]
                                  : 0;
}

/*
 * Formats `log_factors` as a space-separated list that correction_parse() restores exactly. Free
 * the result with g_free().
 */
[[nodiscard]] char *correction_format(const Correction *correction);

/*
 * Parses the output of correction_format(). Fails with ERROR_BAD_DATA or with the error recorded in
 * `budget`.
 */
[[nodiscard]] bool correction_parse(Correction *correction, const char *text, Budget *budget,
                                    GError **error);
