#include "common/base/steady_clock.h"

#include <glib.h>
#include <stdatomic.h>
#include <time.h>

typedef struct {
    int64_t system_us, uptime_us;
} ClockSample;

static _Atomic int64_t latest_boot_time_us = INT64_MIN;

/*
 * Reads the system time and the uptime, and updates `latest_boot_time_us`. The system time is read
 * first, so a delay between the readings never increases the computed boot time.
 */
static ClockSample sample_clocks(void)
{
    int64_t system_us = g_get_real_time();
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    ClockSample sample = {system_us, uptime.tv_sec * G_USEC_PER_SEC + uptime.tv_nsec / 1000};
    int64_t boot_time_us = sample.system_us - sample.uptime_us;
    int64_t observed_boot_time_us = latest_boot_time_us;
    while (
        boot_time_us > observed_boot_time_us &&
        !atomic_compare_exchange_weak(&latest_boot_time_us, &observed_boot_time_us, boot_time_us)) {
    }
    return sample;
}

int64_t steady_clock_get_time_us(void)
{
    int64_t uptime_us = sample_clocks().uptime_us;
    return latest_boot_time_us + uptime_us;
}

int64_t steady_clock_get_correction_us(void)
{
    int64_t boot_time_us = steady_clock_get_boot_time_us();
    return latest_boot_time_us - boot_time_us;
}

int64_t steady_clock_get_boot_time_us(void)
{
    /*
     * Use the greater of two samples, which is unaffected by a single preemption between the clock
     * readings.
     */
    ClockSample first_sample = sample_clocks();
    ClockSample second_sample = sample_clocks();
    return MAX(first_sample.system_us - first_sample.uptime_us,
               second_sample.system_us - second_sample.uptime_us);
}
