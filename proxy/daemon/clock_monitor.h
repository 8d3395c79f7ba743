/*
 * proxy/daemon/clock_monitor.h: prevents a backward step of the system clock from extending stored
 * expiry times.
 *
 * The file `clock` in the state directory stores the last clock sample, so a step is also detected
 * if it happened while the proxy was stopped. Across a reboot, only the part of the step that
 * exceeds the downtime can be detected.
 */
#pragma once

#include "proxy/soap/proxy.h"

typedef struct ClockMonitor ClockMonitor;

/*
 * Creates a monitor and reads the last clock sample from `state_directory`, without writing.
 * `proxy` must outlive the monitor.
 */
[[nodiscard]] ClockMonitor *clock_monitor_new(const Proxy *proxy, const char *state_directory);
void clock_monitor_free(ClockMonitor *monitor);

/*
 * Corrects the times stored for cached results, enrollment tokens and jobs if the system clock has
 * stepped back since the last call. Must be called before serving requests and then about once a
 * second, from one thread at a time.
 */
void clock_monitor_check(ClockMonitor *monitor);
