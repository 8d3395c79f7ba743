/*
 * proxy/scripts/schedule.h: computes the times at which a script is scheduled to run.
 *
 * A schedule is "every 15m", counted from the Unix epoch, or the five fields of cron with an
 * optional time zone, as in "30 2 * * mon-fri Europe/Berlin". A local time skipped by a daylight
 * saving transition runs at the transition, and a repeated one runs at its second occurrence.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Sets `next_time_s` to the first scheduled time after `start_time_s`, in seconds since the Unix
 * epoch. Fails with ERROR_BAD_REQUEST.
 */
bool schedule_get_next_time(const char *schedule, int64_t start_time_s, int64_t *next_time_s,
                            GError **error);
