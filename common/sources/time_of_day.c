#include "common/sources/time_of_day.h"

#include <stdio.h>

Cell time_of_day_format(int64_t time_us, ValueBuffer *buffer)
{
    int fraction_us = (int)(time_us % G_TIME_SPAN_SECOND);
    int length =
        snprintf(buffer->text, sizeof buffer->text, "%02d:%02d:%02d.%06d",
                 (int)(time_us / G_TIME_SPAN_HOUR), (int)(time_us / G_TIME_SPAN_MINUTE % 60),
                 (int)(time_us / G_TIME_SPAN_SECOND % 60), fraction_us);
    return (Cell){buffer->text, (size_t)length - (fraction_us == 0 ? strlen(".000000") : 0)};
}
