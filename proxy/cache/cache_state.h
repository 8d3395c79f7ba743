/*
 * proxy/cache/cache_state.h: internal state of the cache: entry index, size accounting and
 * eviction.
 */
#pragma once

#include <pthread.h>

#include "common/storage/store.h"
#include "proxy/cache/basis_index.h"
#include "proxy/cache/cache_limits.h"
#include "proxy/cache/entry.h"

struct Cache {
    CacheLimits limits;
    Store *store;
    pthread_t save_thread;
    bool is_started;
    pthread_mutex_t save_lock; /* Serializes cache_save() calls. Must be acquired before `lock`. */

    pthread_mutex_t lock;   /* Protects all fields below. */
    GHashTable *entries;    /* Maps each entry id to its CacheEntry. The table owns the entries. */
    GHashTable *key_groups; /* Maps each key group to a GPtrArray of entries. */
    /* The entries from whose results other queries can be derived; see basis_index.h. */
    GHashTable *basis_entries;
    /* LRU queue of the entries whose results are in memory, least recently used first. */
    GQueue lru_queue;
    size_t total_bytes, memory_bytes;
    int64_t last_id;
    _Atomic uint64_t epoch;
    GHashTable *dirty_entries; /* Set of entries with unsaved changes. */
    GArray *deleted_ids;       /* Ids of removed entries that are still in the file. */
    pthread_cond_t work_available, stop_requested;
    bool is_closing;
};

/*
 * Writes pending changes to the file. Acquires `lock`; all other functions in this header require
 * the caller to hold it.
 */
bool cache_save(struct Cache *cache, GError **error);
void cache_mark_dirty(struct Cache *cache, CacheEntry *entry);

/* Adds one to the access score of `entry`. The score halves with each half-life. */
void cache_increment_score(struct Cache *cache, CacheEntry *entry);
double cache_get_score_at(const struct Cache *cache, const CacheEntry *entry, int64_t now_us);
int cache_compare_scores(const void *a, const void *b, void *cache);

/* Adds `entry` to the index and takes ownership of it. */
void cache_add_entry(struct Cache *cache, CacheEntry *entry);
void cache_drop_entry(struct Cache *cache, CacheEntry *entry);

/*
 * Retains `packed` in memory as the result of `entry`, unloading the least recently used results.
 */
void cache_retain_in_memory(struct Cache *cache, CacheEntry *entry, GBytes *packed);
void cache_drop_result(struct Cache *cache, CacheEntry *entry);

/*
 * MemoryEvictor callback: unloads the least recently used result of the Cache at `pointer`.
 * Acquires the cache's lock, and returns false if the lock is busy or no result is in memory.
 */
bool cache_try_unload_oldest(void *pointer);

/* Evicts the entries with the lowest access scores if the cache exceeds its size limit. */
void cache_evict(struct Cache *cache);
