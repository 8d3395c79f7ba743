/*
 * proxy/cache/cache.h: cache of queries, their access counts and their serialized results.
 * Thread-safe.
 *
 * The index and the recently used results are in memory. A background thread writes changes to the
 * file, so requests never wait for a write and do not fail when the disk is full.
 */
#pragma once

#include "proxy/cache/cache_limits.h"
#include "proxy/cache/entry.h"

typedef struct Cache Cache;

/* Opens the cache in `directory`. Nothing is written until cache_start() is called. */
[[nodiscard]] Cache *cache_open(const char *directory, const SiteRegistry *site_registry,
                                const CacheLimits *limits, GError **error);
bool cache_start(Cache *cache, GError **error);
void cache_free(Cache *cache);

/* Criteria that a cached result must meet to be used. */
typedef struct {
    const char *fingerprint; /* Required data fingerprint, or nullptr to accept any. */
    /* Minimum value of the result's `checked_us`, the time of its last validation. */
    int64_t min_checked_us;
} CacheValidity;

/*
 * Returns copies of the candidate entries for `key` in order of preference: an equivalent entry if
 * one exists, otherwise up to three basis entries (more general queries from which the result may
 * be derived). Call cache_load_result() before using an entry's result.
 */
GPtrArray *cache_find(Cache *cache, const CacheKey *key, CacheValidity validity);

/*
 * Returns a copy of the most recently validated entry that contains all itemsets of its minimum
 * count and maximum size, and from which `key` may be derivable. Prefers an entry whose
 * data the sites retain. Returns nullptr if none exists.
 */
[[nodiscard]] CacheEntry *cache_find_updatable_basis(Cache *cache, const CacheKey *key);

/* Returns whether cache_find() has a candidate for `key` when validity is ignored. */
bool cache_has_candidate(Cache *cache, const CacheKey *key);

/*
 * Loads the serialized result into `match`, a copy from cache_find(). Returns false if the result
 * no longer exists.
 */
bool cache_load_result(Cache *cache, CacheEntry *match);

/* Discards the cached result of `match`. Used when the serialized result cannot be decoded. */
void cache_discard_result(Cache *cache, const CacheEntry *match);

/*
 * Records a cache hit on `match`. `is_derivation_access` is true if another query's result was
 * derived from the entry. `site_versions` may be nullptr.
 */
void cache_touch(Cache *cache, const CacheEntry *match, bool is_derivation_access,
                 SiteVersions *site_versions);

/*
 * Returns the cache epoch, a counter that cache_purge() increments. Read the epoch before
 * contacting the sites: cache_put() and cache_record_access() have no effect if passed an older
 * epoch.
 */
uint64_t cache_get_epoch(Cache *cache);

/*
 * Records one request for `key` by `user`, and returns the entry's total access count over all
 * users.
 */
uint64_t cache_record_access(Cache *cache, CacheKey *key, const char *user, uint32_t basket_count,
                             uint64_t epoch);

/*
 * Returns whether a result of approximately `result->bytes` should be serialized for cache_put().
 * Returns false if the result is too large relative to its mining time, or is already cached, in
 * which case the cached result is marked as validated.
 */
bool cache_should_store(Cache *cache, const CacheKey *key, const CachedResult *result);
void cache_put(Cache *cache, CacheKey *key, const CachedResult *result, uint64_t epoch);

/* Returns copies of the entries to refresh when their data changes, by descending access score. */
GPtrArray *cache_list_frequently_used(Cache *cache);

/* Excludes the entry `match` from cache_list_frequently_used() until its query is requested again.
 */
void cache_suspend_refresh(Cache *cache, const CacheEntry *match);

/*
 * Returns copies of the entries of `dataset`, or of all datasets if `dataset` is nullptr. Each copy
 * includes only the UsageRecord record of `user`, if one exists.
 */
GPtrArray *cache_list(Cache *cache, const Dataset *dataset, const char *user);

/* Deletes the UsageRecord records of `user` from all entries and saves the cache. */
[[nodiscard]] bool cache_delete_user_usage_records(Cache *cache, const char *user, GError **error);

/*
 * Marks the results of `dataset` that were last validated before `before_us` as stale, so that
 * --max-age no longer accepts them. A `dataset` of nullptr selects all datasets.
 */
void cache_mark_stale(Cache *cache, const char *dataset, int64_t before_us);

/* Removes the entries of `dataset` and erases them from the file. */
bool cache_purge(Cache *cache, const char *dataset, GError **error);
