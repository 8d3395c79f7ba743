/* common/base/fisher.h: Fisher's exact test for a positive association. */
#pragma once

#include <stdint.h>

/*
 * Returns the natural logarithm of the probability that two sets of `size_a` and `size_b` baskets,
 * drawn independently from `basket_count` baskets, have at least `overlap` baskets in common.
 * Logarithms avoid underflow for tiny probabilities. Thread-safe.
 */
double fisher_compute_log_p(uint32_t overlap, uint32_t size_a, uint32_t size_b,
                            uint32_t basket_count);

/* Returns the natural logarithm of the binomial coefficient C(n, k), for 0 <= k <= n. */
double fisher_compute_log_binomial(double n, double k);
