/*
 * proxy/jobs/cache_refresher.h: re-mines popular queries in the background when their data changes.
 */
#pragma once

#include "proxy/query/runner.h"

typedef struct CacheRefresher CacheRefresher;

/* Starts the refresher thread, which checks for changes at most once every `interval_s` seconds. */
CacheRefresher *cache_refresher_start(Runner *runner, Cache *cache, uint64_t interval_s,
                                      GError **error);
void cache_refresher_stop(CacheRefresher *refresher);
