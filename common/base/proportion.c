#include "common/base/proportion.h"

#include <glib.h>
#include <math.h>

#include "common/base/fisher.h"

/* The 97.5th percentile of the standard normal distribution. */
constexpr double NORMAL_QUANTILE = 1.959963984540054;

double proportion_get_ratio(Proportion sample)
{
    return sample.trial_count > 0 ? (double)sample.success_count / sample.trial_count : NAN;
}

Interval proportion_compute_interval(Proportion sample)
{
    if (sample.trial_count == 0)
        return (Interval){NAN, NAN};
    constexpr double squared_quantile = NORMAL_QUANTILE * NORMAL_QUANTILE;
    double variance = sample.success_count * (1 - proportion_get_ratio(sample));
    double center = sample.success_count + squared_quantile / 2;
    double radius = NORMAL_QUANTILE * sqrt(variance + squared_quantile / 4);
    double denominator = sample.trial_count + squared_quantile;
    return (Interval){sample.success_count > 0 ? (center - radius) / denominator : 0,
                      sample.success_count < sample.trial_count ? (center + radius) / denominator
                                                                : 1};
}

static double compute_euclidean_norm(double x, double y)
{
    /* The arguments are ratios, so the slower overflow protection of hypot() is unnecessary. */
    return sqrt(x * x + y * y);
}

Interval proportion_compute_difference_interval(Proportion sample, Proportion baseline)
{
    double ratio = proportion_get_ratio(sample);
    double baseline_ratio = proportion_get_ratio(baseline);
    Interval interval = proportion_compute_interval(sample);
    Interval baseline_interval = proportion_compute_interval(baseline);
    double difference = ratio - baseline_ratio;
    return (Interval){difference - compute_euclidean_norm(ratio - interval.low,
                                                          baseline_interval.high - baseline_ratio),
                      difference + compute_euclidean_norm(interval.high - ratio,
                                                          baseline_ratio - baseline_interval.low)};
}

double proportion_compute_one_sided_log_p(Proportion sample, Proportion baseline)
{
    return fisher_compute_log_p(sample.success_count, sample.success_count + baseline.success_count,
                                sample.trial_count, sample.trial_count + baseline.trial_count);
}

double proportion_compute_two_sided_log_p(Proportion sample, Proportion baseline)
{
    /*
     * A hypergeometric median is the floor or the ceiling of the mean. The tail that includes the
     * mean therefore has a probability of at least 1/2, and cannot yield a p-value below 1.
     */
    bool is_sample_higher = (uint64_t)sample.success_count * baseline.trial_count >
                            (uint64_t)baseline.success_count * sample.trial_count;
    Proportion higher_sample = is_sample_higher ? sample : baseline;
    Proportion lower_sample = is_sample_higher ? baseline : sample;
    return fmin(0, G_LN2 + proportion_compute_one_sided_log_p(higher_sample, lower_sample));
}
