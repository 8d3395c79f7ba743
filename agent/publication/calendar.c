#include "agent/publication/calendar.h"

#include <time.h>

#include "common/query/window.h"

typedef enum { UNIT_SECOND, UNIT_MINUTE, UNIT_HOUR, UNIT_DAY, UNIT_MONTH, UNIT_YEAR } CalendarUnit;

static const int64_t max_unit_length_us[] = {G_TIME_SPAN_SECOND,   G_TIME_SPAN_MINUTE,
                                             G_TIME_SPAN_HOUR,     G_TIME_SPAN_DAY,
                                             31 * G_TIME_SPAN_DAY, 366 * G_TIME_SPAN_DAY};

static int64_t get_unit_start(int64_t time_us, CalendarUnit unit)
{
    int64_t start_us = window_get_period_start(time_us, max_unit_length_us[MIN(unit, UNIT_DAY)]);
    if (unit <= UNIT_DAY)
        return start_us;
    time_t start_s = start_us / G_USEC_PER_SEC;
    struct tm date;
    gmtime_r(&start_s, &date);
    return start_us - (unit == UNIT_MONTH ? date.tm_mday - 1 : date.tm_yday) * G_TIME_SPAN_DAY;
}

static int64_t get_next_unit_start(int64_t time_us, CalendarUnit unit)
{
    return get_unit_start(get_unit_start(time_us, unit) + max_unit_length_us[unit], unit);
}

bool calendar_find_boundary(int64_t after_us, int64_t until_us, int64_t *boundary_us)
{
    if (get_unit_start(until_us, UNIT_SECOND) <= after_us)
        return false;
    CalendarUnit unit = UNIT_SECOND;
    while (unit < UNIT_YEAR && get_unit_start(until_us, unit + 1) > after_us)
        unit++;
    int64_t middle_us = get_unit_start(after_us + (until_us - after_us) / 2, unit);
    *boundary_us = middle_us > after_us ? middle_us : get_next_unit_start(after_us, unit);
    return true;
}

TimeInterval calendar_get_enclosing_interval(int64_t earliest_us, int64_t latest_us)
{
    CalendarUnit unit = UNIT_SECOND;
    while (unit < UNIT_YEAR && max_unit_length_us[unit] < latest_us - earliest_us)
        unit++;
    return (TimeInterval){get_unit_start(earliest_us, unit), get_next_unit_start(latest_us, unit)};
}
