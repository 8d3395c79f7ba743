/* proxy/cache/cache_file.h: persistence of cache entries in cache.db. */
#pragma once

#include "common/storage/store.h"
#include "proxy/cache/entry.h"

[[nodiscard]] Store *cache_file_open(const char *directory, GError **error);

/*
 * Returns all entries, without their serialized results. The ids of invalid entries, such as those
 * of a removed dataset, are appended to `deleted_ids`.
 */
GPtrArray *cache_file_read(Store *store, const SiteRegistry *site_registry, GArray *deleted_ids,
                           GError **error);

/*
 * Returns the serialized result of `entry`, or nullptr if the file has no result with its
 * fingerprint.
 */
GBytes *cache_file_read_result(Store *store, const CacheEntry *entry, Budget *budget);

/* Atomically deletes the entries in `deleted_ids` (int64_t) and writes `changed_entries`. */
bool cache_file_write(Store *store, const GArray *deleted_ids, const GPtrArray *changed_entries,
                      GError **error);
