#include "proxy/daemon/clock_monitor.h"

#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/steady_clock.h"

constexpr int64_t MIN_CLOCK_STEP_US = G_TIME_SPAN_SECOND;
constexpr int64_t SAVE_INTERVAL_US = G_TIME_SPAN_MINUTE;

struct ClockMonitor {
    const Proxy *proxy;
    char *path;
    char *boot_id;
    /*
     * The last clock sample. Each field is zero if unknown; `boot_time_us` is unknown after a
     * reboot.
     */
    int64_t boot_time_us, system_time_us;
    int64_t next_save_us; /* Monotonic time at which the clock sample is next written. */
};

static void read_clock_sample(ClockMonitor *monitor)
{
    g_autofree char *text = nullptr;
    if (!g_file_get_contents(monitor->path, &text, nullptr, nullptr))
        return;
    g_auto(GStrv) fields = g_strsplit(g_strstrip(text), " ", -1);
    gint64 system_time_us = 0;
    gint64 boot_time_us = 0;
    if (g_strv_length(fields) != 3 ||
        !g_ascii_string_to_signed(fields[0], 10, 0, INT64_MAX / 4, &system_time_us, nullptr) ||
        !g_ascii_string_to_signed(fields[1], 10, 0, INT64_MAX / 4, &boot_time_us, nullptr))
        return;
    monitor->system_time_us = system_time_us;
    monitor->boot_time_us = g_strcmp0(fields[2], monitor->boot_id) == 0 ? boot_time_us : 0;
}

/*
 * Writes the clock sample to the file. After a failure, such as a full disk, the older sample
 * remains and the write is retried a minute later.
 */
static void write_clock_sample(ClockMonitor *monitor)
{
    g_autofree char *text = g_strdup_printf("%" PRId64 " %" PRId64 " %s\n", monitor->system_time_us,
                                            monitor->boot_time_us,
                                            monitor->boot_id != nullptr ? monitor->boot_id : "-");
    g_file_set_contents_full(monitor->path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                             nullptr);
    monitor->next_save_us = g_get_monotonic_time() + SAVE_INTERVAL_US;
}

ClockMonitor *clock_monitor_new(const Proxy *proxy, const char *state_directory)
{
    ClockMonitor *monitor = g_new(ClockMonitor, 1);
    *monitor = (ClockMonitor){proxy, .path = g_build_filename(state_directory, "clock", nullptr)};
    if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &monitor->boot_id, nullptr, nullptr))
        g_strstrip(monitor->boot_id);
    read_clock_sample(monitor);
    return monitor;
}

void clock_monitor_free(ClockMonitor *monitor)
{
    if (monitor == nullptr)
        return;
    g_free(monitor->path);
    g_free(monitor->boot_id);
    g_free(monitor);
}

static void adjust_expiry_times(const Proxy *proxy, int64_t step_us)
{
    cache_mark_stale(proxy->cache, nullptr, INT64_MAX);
    queue_adjust_timestamps(proxy->queue, step_us);
    g_autoptr(GError) error = nullptr;
    if (!enrollment_service_shift_expiry(proxy->enrollment_service, step_us, &error))
        log_error("cannot correct the expiry of enrolment tokens: %s", error->message);
    log_warning("the system clock moved backward by %" PRId64 " s", step_us / G_USEC_PER_SEC);
}

void clock_monitor_check(ClockMonitor *monitor)
{
    int64_t boot_time_us = steady_clock_get_boot_time_us();
    int64_t system_time_us = g_get_real_time();
    int64_t step_us =
        MAX(monitor->boot_time_us - boot_time_us, monitor->system_time_us - system_time_us);
    if (step_us >= MIN_CLOCK_STEP_US)
        adjust_expiry_times(monitor->proxy, step_us);
    bool has_changed = llabs(monitor->boot_time_us - boot_time_us) >= MIN_CLOCK_STEP_US;
    monitor->boot_time_us = boot_time_us;
    monitor->system_time_us = system_time_us;
    if (has_changed || g_get_monotonic_time() >= monitor->next_save_us)
        write_clock_sample(monitor);
}
