/*
 * proxy/watches/watch_poller.h: a thread that updates the watches of one window when the window's
 * data changes.
 */
#pragma once

#include "proxy/soap/proxy.h"
#include "proxy/watches/watch.h"

/* A polling thread and its watches. Thread-safe. */
typedef struct WatchPoller WatchPoller;

/* Returns a key that is equal for watches that can share a poller. Free it with g_free(). */
char *watch_poller_make_key(const Watch *watch);

/*
 * Starts a poller thread. If `is_resumed` is set, as at proxy startup, unreachable sites are
 * retried for START_TIMEOUT_US before an error is reported.
 */
WatchPoller *watch_poller_start(const Proxy *proxy, bool is_resumed, GError **error);

/* Cancels any update in progress, stops the thread and frees `poller`. */
void watch_poller_stop(WatchPoller *poller);

void watch_poller_add(WatchPoller *poller, Watch *watch);

/* Removes `watch` and returns the number of remaining watches. */
unsigned watch_poller_remove(WatchPoller *poller, Watch *watch);

/* Forces an update even if no data has changed. */
void watch_poller_wake(WatchPoller *poller);
