/*
 * agent/publication/calendar.h: calendar boundaries, which are the starts of UTC years, months,
 * days, hours, minutes and seconds. All times are microseconds since the Unix epoch.
 */
#pragma once

#include <stdint.h>

/* The times from `from_us` up to but not including `before_us`. */
typedef struct {
    int64_t from_us, before_us;
} TimeInterval;

/*
 * Sets `*boundary_us` to a boundary of the coarsest calendar unit that has one in (`after_us`,
 * `until_us`], near the middle of that interval. Returns false if the interval contains no boundary
 * of a second.
 */
[[nodiscard]] bool calendar_find_boundary(int64_t after_us, int64_t until_us, int64_t *boundary_us);

/*
 * Returns the interval [`earliest_us`, `latest_us`], widened to boundaries of the smallest calendar
 * unit that is at least as long as the interval.
 */
TimeInterval calendar_get_enclosing_interval(int64_t earliest_us, int64_t latest_us);
