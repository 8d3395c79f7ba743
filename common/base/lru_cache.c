#include "common/base/lru_cache.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "common/base/memory_pool.h"
#include "common/base/scoped_lock.h"

typedef struct {
    const void *key; /* In a stored entry, points to the bytes that follow the struct. */
    size_t key_size;
    void *value;
    size_t bytes;
    int64_t last_used_us;
    GList link;
} LruEntry;

struct LruCache {
    size_t max_bytes;
    void *(*ref_value)(void *value);
    GDestroyNotify unref_value;
    pthread_mutex_t lock; /* Protects all fields below. */
    GHashTable *entries;
    GQueue queue; /* The entries, least recently used first. */
    size_t used_bytes;
};

static guint hash_entry(const void *pointer)
{
    const LruEntry *entry = pointer;
    return (guint)XXH3_64bits(entry->key, entry->key_size);
}

static gboolean are_entry_keys_equal(const void *a, const void *b)
{
    const LruEntry *left = a;
    const LruEntry *right = b;
    return left->key_size == right->key_size && memcmp(left->key, right->key, left->key_size) == 0;
}

static void remove_entry(LruCache *cache, LruEntry *entry)
{
    cache->used_bytes -= entry->bytes;
    g_queue_unlink(&cache->queue, &entry->link);
    cache->unref_value(entry->value);
    g_hash_table_remove(cache->entries, entry);
}

static bool evict_oldest_entry(void *pointer)
{
    LruCache *cache = pointer;
    if (pthread_mutex_trylock(&cache->lock) != 0)
        return false;
    bool has_entry = cache->queue.length > 0;
    if (has_entry)
        remove_entry(cache, cache->queue.head->data);
    pthread_mutex_unlock(&cache->lock);
    return has_entry;
}

LruCache *lru_cache_new(size_t max_bytes, void *(*ref_value)(void *value),
                        GDestroyNotify unref_value)
{
    LruCache *cache = g_new(LruCache, 1);
    *cache = (LruCache){
        max_bytes, ref_value, unref_value, PTHREAD_MUTEX_INITIALIZER,
        .entries = g_hash_table_new_full(hash_entry, are_entry_keys_equal, g_free, nullptr)};
    memory_pool_add_cache(cache, evict_oldest_entry);
    return cache;
}

void lru_cache_free(LruCache *cache)
{
    if (cache == nullptr)
        return;
    memory_pool_remove_cache(cache);
    while (cache->queue.length > 0)
        remove_entry(cache, cache->queue.head->data);
    g_hash_table_unref(cache->entries);
    g_free(cache);
}

void *lru_cache_find(LruCache *cache, const void *key, size_t key_size)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    LruEntry *entry = g_hash_table_lookup(cache->entries, &(LruEntry){key, .key_size = key_size});
    if (entry != nullptr) {
        entry->last_used_us = g_get_monotonic_time();
        g_queue_unlink(&cache->queue, &entry->link);
        g_queue_push_tail_link(&cache->queue, &entry->link);
    }
    return entry != nullptr ? cache->ref_value(entry->value) : nullptr;
}

void lru_cache_put(LruCache *cache, const void *key, size_t key_size, void *value, size_t bytes)
{
    LruEntry *entry = g_malloc(sizeof *entry + key_size);
    MUTEX_LOCK_SCOPED(&cache->lock);
    *entry =
        (LruEntry){memcpy(entry + 1, key, key_size), key_size,       cache->ref_value(value), bytes,
                   g_get_monotonic_time(),           {.data = entry}};
    LruEntry *existing_entry = g_hash_table_lookup(cache->entries, entry);
    if (existing_entry != nullptr)
        remove_entry(cache, existing_entry);
    g_hash_table_add(cache->entries, entry);
    g_queue_push_tail_link(&cache->queue, &entry->link);
    cache->used_bytes += bytes;
    while (cache->used_bytes > cache->max_bytes)
        remove_entry(cache, cache->queue.head->data);
}

void lru_cache_remove_matching(LruCache *cache, LruPredicate matches, const void *context)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    for (GList *link = cache->queue.head; link != nullptr;) {
        LruEntry *entry = link->data;
        link = link->next;
        if (matches(entry->key, entry->value, context))
            remove_entry(cache, entry);
    }
}

void lru_cache_expire(LruCache *cache, uint64_t idle_timeout_s)
{
    int64_t cutoff_us = g_get_monotonic_time() - (int64_t)idle_timeout_s * G_USEC_PER_SEC;
    MUTEX_LOCK_SCOPED(&cache->lock);
    while (cache->queue.length > 0 &&
           ((const LruEntry *)cache->queue.head->data)->last_used_us < cutoff_us)
        remove_entry(cache, cache->queue.head->data);
}
