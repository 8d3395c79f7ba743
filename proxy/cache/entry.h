/* proxy/cache/entry.h: a cached query with its access statistics and its latest result. */
#pragma once

#include "proxy/cache/key.h"
#include "proxy/sites/version_check.h"

/* A serialized result and its metadata. */
typedef struct {
    char *fingerprint; /* Fingerprint of the mined data, or nullptr if there is no result. */
    uint32_t basket_count;
    /* Whether the result is an itemset tree from which more specific queries can be derived. */
    bool is_basis;
    /* Whether the sites retain the data of this basis for updates. This field is not persisted. */
    bool is_retained;
    /* The amount by which the minimum count of a retained basis is below that of its query. */
    uint32_t margin;
    int64_t mining_time_us;
    /* Steady clock time at which the data was last verified to match `fingerprint`. */
    int64_t checked_us;
    size_t size_bytes;
    SiteVersions *site_versions; /* Latest site versions that matched `fingerprint`, or nullptr. */
    GBytes *packed;              /* Serialized result, or nullptr while it is only on disk. */
} CachedResult;

CachedResult cached_result_copy(const CachedResult *result);
void cached_result_clear(CachedResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CachedResult, cached_result_clear)

/* The access statistics of one user for one cache entry. */
typedef struct {
    char *user;
    CacheKey *key; /* The query in the form in which this user first submitted it. */
    uint64_t access_count;
    int64_t last_used_us;
} UsageRecord;

typedef struct {
    int64_t id;
    CacheKey *key;
    uint64_t access_count;
    /*
     * The exponentially decayed access count: incremented on each access, and halved after each
     * half-life.
     */
    double access_score;
    int64_t last_used_us; /* Time of the last update of `access_score`, since the Unix epoch. */
    /* Array of UsageRecord, one per requesting user, or nullptr if there are none. */
    GArray *usage_records;
    CachedResult result;
    /* Whether `result` has changed since it was last written to the cache file. */
    bool is_result_dirty;
    /* Whether the entry was requested since its last background refresh. */
    bool is_refreshable;
    GList lru_link; /* Link in the cache's LRU queue of in-memory results. */
} CacheEntry;

/* Returns a copy of `entry` without its `usage_records`. */
[[nodiscard]] CacheEntry *cache_entry_copy(const CacheEntry *entry);

/* Appends a deep copy of `usage` to `entry`, and returns the copy. */
UsageRecord *entry_add_usage(CacheEntry *entry, const UsageRecord *usage);

/* Returns the UsageRecord record of `user`, or nullptr if `user` has not requested `entry`. */
UsageRecord *entry_find_usage(const CacheEntry *entry, const char *user);

void cache_entry_free(void *entry);
