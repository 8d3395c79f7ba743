/*
 * proxy/watches/watches.h: all continuous queries of a proxy.
 *
 * Thread-safe. Watches are returned as new references. Another user's watch is reported as not
 * found.
 */
#pragma once

#include "proxy/soap/proxy.h"
#include "proxy/watches/watch.h"

typedef struct WatchRegistry WatchRegistry;

/*
 * Loads the stored watches. No poller runs and nothing is written until watches_start() is called.
 */
[[nodiscard]] WatchRegistry *watches_open(const Proxy *proxy, GError **error);
bool watches_start(WatchRegistry *watches, GError **error);

/* Stops the pollers. Afterwards only watches_purge() and watches_free() may be called. */
void watches_stop(WatchRegistry *watches);
void watches_free(WatchRegistry *watches);

/*
 * Adds a watch, and blocks until the watch is persisted and has its first result. If the first
 * update fails or `budget` is cancelled, removes the watch. Adding an identical `spec` again
 * returns the existing watch.
 */
Watch *watches_add(WatchRegistry *watches, const WatchSpec *spec, const Budget *budget,
                   GError **error);

Watch *watches_find(WatchRegistry *watches, const char *user, const char *name, GError **error);

/*
 * Waits until `watch` has its first result or failure since the proxy started. Returns true even if
 * the result is stale, unless a site's policy or the owner's permissions now forbid the query.
 */
bool watches_wait_for_result(Watch *watch, const Budget *budget, GError **error);

/* Returns the watches of `user`, oldest first. */
GPtrArray *watches_list(WatchRegistry *watches, const char *user);

/* Removes `watch`. Its events remain in the log. */
bool watches_remove(WatchRegistry *watches, Watch *watch, GError **error);

/*
 * Erases the watch results and event contents of `dataset`. The dataset's watches restart from the
 * current data.
 */
bool watches_purge(WatchRegistry *watches, const char *dataset, GError **error);
