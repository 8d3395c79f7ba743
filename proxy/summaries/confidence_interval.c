#include "proxy/summaries/confidence_interval.h"

#include <math.h>

enum { BISECTION_STEPS = 40, INVERSE_TAIL_PROBABILITY = 200 };

static double compute_kl_divergence(double observed_proportion, double proportion)
{
    return (observed_proportion > 0 ? observed_proportion * log(observed_proportion / proportion)
                                    : 0) +
           (observed_proportion < 1
                ? (1 - observed_proportion) * log((1 - observed_proportion) / (1 - proportion))
                : 0);
}

/*
 * Returns the proportion between `observed_proportion` and `outer_bound` at which the divergence
 * reaches `max_divergence`, by bisection.
 */
static double find_bound(double observed_proportion, double outer_bound, double max_divergence)
{
    double inner_bound = observed_proportion;
    for (int i = 0; i < BISECTION_STEPS && inner_bound != outer_bound; i++) {
        double middle = (inner_bound + outer_bound) / 2;
        *(compute_kl_divergence(observed_proportion, middle) <= max_divergence ? &inner_bound
                                                                               : &outer_bound) =
            middle;
    }
    return outer_bound;
}

Interval confidence_interval_compute(uint64_t hit_count, uint64_t sample_size)
{
    double observed_proportion = (double)hit_count / (double)sample_size;
    double max_divergence = log(INVERSE_TAIL_PROBABILITY) / (double)sample_size;
    return (Interval){find_bound(observed_proportion, 0, max_divergence),
                      find_bound(observed_proportion, 1, max_divergence)};
}
