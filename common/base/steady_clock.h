/* common/base/steady_clock.h: the time since the Unix epoch, without backward steps. Thread-safe.
 */
#pragma once

#include <stdint.h>

/*
 * Returns the system time plus steady_clock_get_correction_us(). The difference of two readings in
 * one process is never less than the time that has elapsed between them.
 */
int64_t steady_clock_get_time_us(void);

/*
 * Returns the number of microseconds by which the system clock has been stepped back, relative to
 * the largest clock offset that this process has observed.
 */
int64_t steady_clock_get_correction_us(void);

/*
 * Returns the system time at which the machine booted. The value changes only when the system clock
 * is stepped.
 */
int64_t steady_clock_get_boot_time_us(void);
