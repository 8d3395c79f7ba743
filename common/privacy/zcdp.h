/*
 * common/privacy/zcdp.h: privacy accounting in zero-concentrated differential privacy (zCDP).
 *
 * The costs of successive measurements add up. The conversion to (epsilon, delta) is that of
 * Canonne, Kamath and Steinke (2020), "The Discrete Gaussian for Differential Privacy".
 */
#pragma once

#include <stdint.h>

/* The operation name in OpenJob of the only job that a differentially private dataset accepts. */
#define RELEASE_OPERATION "release"

/* The zCDP parameter rho in units of 1 / RHO_SCALE, so that costs add up without rounding. */
typedef uint64_t Rho;
constexpr Rho RHO_SCALE = 1'000'000'000'000;

/* The supported range of epsilon. */
constexpr double ZCDP_MIN_EPSILON = 0.01;
constexpr double ZCDP_MAX_EPSILON = 100;

/* Returns the largest rho that implies (`epsilon`, `delta`)-DP. `delta` must be in (0, 1). */
Rho zcdp_from_epsilon(double epsilon, double delta);

/* Returns the epsilon that `rho` implies at `delta`, rounded up to four significant digits. */
double zcdp_to_epsilon(Rho rho, double delta);

/*
 * Returns the scale parameter of the discrete Gaussian share that each site adds, such that the sum
 * of `honest_site_count` shares makes an integer vector with the squared L2 sensitivity
 * `squared_sensitivity` `rho`-zCDP. Returns zero if the scale would exceed INT32_MAX.
 */
uint32_t zcdp_compute_share_scale(uint64_t squared_sensitivity, Rho rho,
                                  uint32_t honest_site_count);
