/*
 * common/base/lru_cache.h: a thread-safe cache of reference-counted values with a size limit.
 *
 * The least recently used entries are evicted when the limit is exceeded, and when the memory pool
 * needs their memory. A key is a byte string, which the cache copies.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct LruCache LruCache;

/*
 * Creates a cache whose values total at most `max_bytes`. `unref_value` may be called during an
 * allocation, so that callback must not block or allocate from a budget.
 */
[[nodiscard]] LruCache *lru_cache_new(size_t max_bytes, void *(*ref_value)(void *value),
                                      GDestroyNotify unref_value);
void lru_cache_free(LruCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LruCache, lru_cache_free)

/*
 * Returns a new reference to the value of `key` and marks the entry as most recently used. Returns
 * nullptr if `key` is absent.
 */
[[nodiscard]] void *lru_cache_find(LruCache *cache, const void *key, size_t key_size);

/*
 * Stores a new reference to `value`, whose size is `bytes`, replacing any value of `key`. If
 * `bytes` exceeds the cache's size limit, the new entry is evicted too.
 */
void lru_cache_put(LruCache *cache, const void *key, size_t key_size, void *value, size_t bytes);

/*
 * Returns whether lru_cache_remove_matching() must remove an entry. Called with the cache's lock
 * held. `key` has pointer alignment.
 */
typedef bool (*LruPredicate)(const void *key, const void *value, const void *context);

void lru_cache_remove_matching(LruCache *cache, LruPredicate matches, const void *context);

/* Removes the entries that have not been used for `idle_timeout_s`. */
void lru_cache_expire(LruCache *cache, uint64_t idle_timeout_s);
