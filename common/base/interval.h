/* common/base/interval.h: a closed interval of real numbers, such as a confidence interval. */
#pragma once

typedef struct {
    double low, high;
} Interval;
