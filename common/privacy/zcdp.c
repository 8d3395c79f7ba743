#include "common/privacy/zcdp.h"

#include <math.h>

constexpr int SEARCH_ITERATIONS = 64;

/*
 * A sum of n discrete Gaussians of scale s is not a discrete Gaussian. For a vector of d elements,
 * it costs at most an additional rho of 10 d n exp(-pi^2 s^2) (Kairouz, Liu and Steinke, 2021).
 * From MIN_SHARE_SCALE upward, that term is below SHARE_SUM_CORRECTION for all d and n below 2^64.
 */
constexpr uint32_t MIN_SHARE_SCALE = 4;
constexpr Rho SHARE_SUM_CORRECTION = 1;

/* Returns the epsilon implied by the Renyi divergence of order 1 + exp(`log_order_excess`). */
static double compute_epsilon_at_order(double rho, double delta, double log_order_excess)
{
    double excess = exp(log_order_excess);
    return (1 + excess) * rho - (log(delta) + log1p(excess)) / excess - log1p(1 / excess);
}

/* Minimizes epsilon over the order by ternary search. Every order yields a valid bound. */
static double compute_epsilon(Rho rho, double delta)
{
    double real_rho = (double)rho / (double)RHO_SCALE;
    double lower_bound = -10;
    double upper_bound = 20;
    for (int i = 0; i < SEARCH_ITERATIONS; i++) {
        double step = (upper_bound - lower_bound) / 3;
        if (compute_epsilon_at_order(real_rho, delta, lower_bound + step) <
            compute_epsilon_at_order(real_rho, delta, upper_bound - step))
            upper_bound -= step;
        else
            lower_bound += step;
    }
    return compute_epsilon_at_order(real_rho, delta, lower_bound);
}

Rho zcdp_from_epsilon(double epsilon, double delta)
{
    /* The relative margin exceeds the floating-point error of compute_epsilon(). */
    double max_epsilon = epsilon * (1 - 1e-9);
    Rho valid_rho = 0;
    Rho invalid_rho = (Rho)((epsilon + 1) * (double)RHO_SCALE);
    while (invalid_rho - valid_rho > 1) {
        Rho rho = valid_rho + (invalid_rho - valid_rho) / 2;
        *(compute_epsilon(rho, delta) <= max_epsilon ? &valid_rho : &invalid_rho) = rho;
    }
    return valid_rho;
}

double zcdp_to_epsilon(Rho rho, double delta)
{
    double epsilon = rho > 0 ? compute_epsilon(rho, delta) : 0;
    if (epsilon <= 0)
        return 0;
    double digit_scale = pow(10, 3 - floor(log10(epsilon)));
    return ceil(epsilon * digit_scale) / digit_scale;
}

uint32_t zcdp_compute_share_scale(uint64_t squared_sensitivity, Rho rho, uint32_t honest_site_count)
{
    if (rho <= SHARE_SUM_CORRECTION)
        return 0;
    unsigned __int128 numerator = (unsigned __int128)squared_sensitivity * RHO_SCALE;
    unsigned __int128 denominator =
        (unsigned __int128)(rho - SHARE_SUM_CORRECTION) * 2 * honest_site_count;
    unsigned __int128 min_variance = (numerator + denominator - 1) / denominator;
    if (min_variance > (uint64_t)INT32_MAX * INT32_MAX)
        return 0;
    uint64_t scale = (uint64_t)sqrt((double)min_variance);
    while (scale < MIN_SHARE_SCALE || scale * scale < min_variance)
        scale++;
    return (uint32_t)scale;
}
