/*
 * common/privacy/discrete_gaussian.h: exact sampling from the discrete Gaussian distribution.
 *
 * The algorithm is that of Canonne, Kamath and Steinke (2020), "The Discrete Gaussian for
 * Differential Privacy". It uses only integer arithmetic on bits from OpenSSL's private generator.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Adds to each of the `length` elements of `values`, modulo 2^64, an independent sample x with a
 * probability proportional to exp(-x^2 / (2 `scale`^2)). `scale` must be in [1, INT32_MAX]. Fails
 * if the random generator fails, in which case `values` must not be disclosed. Thread-safe.
 */
[[nodiscard]] bool discrete_gaussian_add_noise(uint64_t *values, size_t length, uint32_t scale,
                                               GError **error);
