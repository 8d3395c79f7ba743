/* proxy/watches/watch_updater.h: updates the watches of one window, using one job at its sites. */
#pragma once

#include "proxy/soap/proxy.h"
#include "proxy/watches/watch.h"

/* The backoff delay after a failed update, as a multiple of the duration of the failed attempt. */
enum { UPDATER_FAILURE_BACKOFF_FACTOR = 10 };

/* The state that is retained between updates of the watches of one window. Not thread-safe. */
typedef struct WatchUpdater WatchUpdater;

[[nodiscard]] WatchUpdater *watch_updater_new(const Proxy *proxy);
void watch_updater_free(WatchUpdater *updater);

/* Returns an itemsets query with only the options of `watch` that select baskets. */
Query *watch_updater_make_scope(const Watch *watch);

/*
 * Updates `watches`, which share one user, dataset and scope, and returns true if all are up to
 * date. An error that affects one watch is recorded in that watch; any other error is returned in
 * `error`.
 */
bool watch_updater_run(WatchUpdater *updater, const GPtrArray *watches, const Dataset *dataset,
                       Budget *budget, GError **error);
