/*
 * proxy/summaries/confidence_interval.h: confidence interval for a population proportion, from a
 * sample.
 */
#pragma once

#include <stdint.h>

#include "common/base/interval.h"

/*
 * Returns an interval that contains the true proportion with probability at least 99%. The interval
 * is derived by inverting the Chernoff-Hoeffding bound, which also holds for sampling without
 * replacement and for proportionally stratified sampling.
 */
Interval confidence_interval_compute(uint64_t hit_count, uint64_t sample_size);
