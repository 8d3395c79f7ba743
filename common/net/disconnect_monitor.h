/*
 * common/net/disconnect_monitor.h: cancels the calls of clients that have disconnected.
 * Thread-safe.
 */
#pragma once

#include "common/base/budget.h"

typedef struct DisconnectMonitor DisconnectMonitor;

[[nodiscard]] DisconnectMonitor *disconnect_monitor_new(void);
void disconnect_monitor_free(DisconnectMonitor *monitor);

/*
 * Returns a descriptor that becomes readable when disconnect_monitor_check() has events to process.
 */
int disconnect_monitor_get_fd(const DisconnectMonitor *monitor);
void disconnect_monitor_check(DisconnectMonitor *monitor);

/*
 * Cancels `budget` when the peer of `fd` disconnects. Holds a reference to `budget` until
 * disconnect_monitor_unwatch().
 */
void disconnect_monitor_watch(DisconnectMonitor *monitor, int fd, Budget *budget);
void disconnect_monitor_unwatch(DisconnectMonitor *monitor, int fd);
