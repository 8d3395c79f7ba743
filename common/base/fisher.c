/*
 * The implementation sums the hypergeometric tail on the side opposite to the mean, whose terms
 * decrease monotonically.
 */
#include "common/base/fisher.h"

#include <float.h>
#include <glib.h>
#include <math.h>

static double compute_log_factorial(double n)
{
    int sign = 0;
    return lgamma_r(n + 1, &sign);
}

double fisher_compute_log_binomial(double n, double k)
{
    return compute_log_factorial(n) - compute_log_factorial(k) - compute_log_factorial(n - k);
}

/*
 * Returns the log probability of an overlap of at least `min_overlap`, which must exceed the mean.
 */
static double compute_log_upper_tail(double min_overlap, double size_a, double size_b,
                                     double basket_count)
{
    double term = 1;
    double sum = 1;
    for (int64_t step = 0; term > sum * DBL_EPSILON; step++) {
        double k = min_overlap + (double)step;
        term *= (size_a - k) * (size_b - k) / ((k + 1) * (basket_count - size_a - size_b + k + 1));
        sum += term;
    }
    return fisher_compute_log_binomial(size_a, min_overlap) +
           fisher_compute_log_binomial(basket_count - size_a, size_b - min_overlap) -
           fisher_compute_log_binomial(basket_count, size_b) + log(sum);
}

double fisher_compute_log_p(uint32_t overlap, uint32_t size_a, uint32_t size_b,
                            uint32_t basket_count)
{
    /* Order the sizes so that a rule and its converse get bit-identical p-values. */
    double min_size = MIN(size_a, size_b);
    double max_size = MAX(size_a, size_b);
    if (overlap == 0 || overlap + (double)basket_count <= min_size + max_size)
        return 0;
    if ((uint64_t)overlap * basket_count > (uint64_t)size_a * size_b)
        return compute_log_upper_tail(overlap, min_size, max_size, basket_count);
    /*
     * Use the complement of the larger set, because a below-mean overlap with a set is an
     * above-mean overlap with the set's complement.
     */
    return log1p(-exp(compute_log_upper_tail(min_size - overlap + 1, min_size,
                                             basket_count - max_size, basket_count)));
}
