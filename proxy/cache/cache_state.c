#include "proxy/cache/cache_state.h"

#include <math.h>

#include "proxy/cache/cache_file.h"

enum { ENTRY_OVERHEAD_BYTES = 2048 }; /* Size of an entry, excluding its strings and result. */

double cache_get_score_at(const struct Cache *cache, const CacheEntry *entry, int64_t now_us)
{
    double age_s = (double)MAX(now_us - entry->last_used_us, 0) / G_USEC_PER_SEC;
    return entry->access_score * exp2(-age_s / (double)cache->limits.half_life_s);
}

void cache_mark_dirty(struct Cache *cache, CacheEntry *entry)
{
    if (g_hash_table_add(cache->dirty_entries, entry))
        pthread_cond_signal(&cache->work_available);
}

void cache_increment_score(struct Cache *cache, CacheEntry *entry)
{
    int64_t now_us = g_get_real_time();
    entry->access_score = cache_get_score_at(cache, entry, now_us) + 1;
    entry->last_used_us = now_us;
    cache_mark_dirty(cache, entry);
}

static size_t estimate_entry_overhead(const CacheEntry *entry)
{
    return ENTRY_OVERHEAD_BYTES + 4 * strlen(entry->key->query_line);
}

static void unload_result(struct Cache *cache, CacheEntry *entry)
{
    if (entry->result.packed == nullptr)
        return;
    g_queue_unlink(&cache->lru_queue, &entry->lru_link);
    cache->memory_bytes -= entry->result.size_bytes;
    g_clear_pointer(&entry->result.packed, g_bytes_unref);
}

void cache_drop_result(struct Cache *cache, CacheEntry *entry)
{
    unload_result(cache, entry);
    if (entry->result.is_basis)
        basis_index_remove(cache->basis_entries, entry);
    cache->total_bytes -= entry->result.size_bytes;
    cached_result_clear(&entry->result);
    entry->is_result_dirty = true;
    cache_mark_dirty(cache, entry);
}

static void unload_oldest_result(struct Cache *cache)
{
    CacheEntry *oldest_entry = cache->lru_queue.head->data;
    (oldest_entry->is_result_dirty ? cache_drop_result : unload_result)(cache, oldest_entry);
}

bool cache_try_unload_oldest(void *pointer)
{
    struct Cache *cache = pointer;
    if (pthread_mutex_trylock(&cache->lock) != 0)
        return false;
    bool has_result = cache->lru_queue.length > 0;
    if (has_result)
        unload_oldest_result(cache);
    pthread_mutex_unlock(&cache->lock);
    return has_result;
}

void cache_retain_in_memory(struct Cache *cache, CacheEntry *entry, GBytes *packed)
{
    entry->result.packed = g_bytes_ref(packed);
    entry->lru_link.data = entry;
    g_queue_push_tail_link(&cache->lru_queue, &entry->lru_link);
    cache->memory_bytes += entry->result.size_bytes;
    while (cache->memory_bytes > cache->limits.memory_bytes)
        unload_oldest_result(cache);
}

void cache_add_entry(struct Cache *cache, CacheEntry *entry)
{
    GPtrArray *key_group = g_hash_table_lookup(cache->key_groups, entry->key->key_group);
    if (key_group == nullptr) {
        key_group = g_ptr_array_new();
        g_hash_table_insert(cache->key_groups, g_strdup(entry->key->key_group), key_group);
    }
    g_ptr_array_add(key_group, entry);
    g_hash_table_insert(cache->entries, &entry->id, entry);
    if (entry->result.fingerprint != nullptr && entry->result.is_basis)
        basis_index_add(cache->basis_entries, entry);
    cache->total_bytes += estimate_entry_overhead(entry) + entry->result.size_bytes;
    cache->last_id = MAX(cache->last_id, entry->id);
}

void cache_drop_entry(struct Cache *cache, CacheEntry *entry)
{
    cache_drop_result(cache, entry);
    GPtrArray *key_group = g_hash_table_lookup(cache->key_groups, entry->key->key_group);
    g_ptr_array_remove_fast(key_group, entry);
    if (key_group->len == 0)
        g_hash_table_remove(cache->key_groups, entry->key->key_group);
    cache->total_bytes -= estimate_entry_overhead(entry);
    g_array_append_val(cache->deleted_ids, entry->id);
    g_hash_table_remove(cache->dirty_entries, entry);
    g_hash_table_remove(cache->entries, &entry->id);
}

/* Returns the logarithm of the access score at a fixed time, up to an additive constant. */
static double compute_log_score(const struct Cache *cache, const CacheEntry *entry)
{
    return log2(entry->access_score) +
           (double)entry->last_used_us / G_USEC_PER_SEC / (double)cache->limits.half_life_s;
}

int cache_compare_scores(const void *a, const void *b, void *cache)
{
    double difference = compute_log_score(cache, a) - compute_log_score(cache, b);
    return (difference > 0) - (difference < 0);
}

/*
 * Evicts entries until the cache size is 90% of the limit, which amortizes the cost of sorting the
 * entries.
 */
void cache_evict(struct Cache *cache)
{
    if (cache->total_bytes <= cache->limits.max_bytes)
        return;
    g_autoptr(GList) entries =
        g_list_sort_with_data(g_hash_table_get_values(cache->entries), cache_compare_scores, cache);
    for (const GList *iter = entries;
         iter != nullptr && cache->total_bytes > cache->limits.max_bytes / 10 * 9;
         iter = iter->next)
        cache_drop_entry(cache, iter->data);
}

static CacheEntry *copy_entry_with_usage(const CacheEntry *entry)
{
    CacheEntry *copy = cache_entry_copy(entry);
    for (guint i = 0; entry->usage_records != nullptr && i < entry->usage_records->len; i++)
        entry_add_usage(copy, &g_array_index(entry->usage_records, UsageRecord, i));
    return copy;
}

bool cache_save(struct Cache *cache, GError **error)
{
    g_autoptr(GPtrArray) changed_entries = g_ptr_array_new_with_free_func(cache_entry_free);
    pthread_mutex_lock(&cache->save_lock);
    pthread_mutex_lock(&cache->lock);
    g_autoptr(GArray) deleted_ids = g_array_copy(cache->deleted_ids);
    g_autoptr(GList) dirty_entries = g_hash_table_get_keys(cache->dirty_entries);
    for (const GList *iter = dirty_entries; iter != nullptr; iter = iter->next)
        g_ptr_array_add(changed_entries, copy_entry_with_usage(iter->data));
    g_hash_table_remove_all(cache->dirty_entries);
    pthread_mutex_unlock(&cache->lock);

    bool is_written = cache_file_write(cache->store, deleted_ids, changed_entries, error);
    /* If the write failed on a full disk, still apply the deletions, which free space. */
    g_autoptr(GPtrArray) empty_entries = g_ptr_array_new();
    bool is_deleted =
        is_written || (deleted_ids->len > 0 &&
                       cache_file_write(cache->store, deleted_ids, empty_entries, nullptr));

    pthread_mutex_lock(&cache->lock);
    g_array_remove_range(cache->deleted_ids, 0, is_deleted ? deleted_ids->len : 0);
    for (guint i = 0; i < changed_entries->len; i++) {
        const CacheEntry *copy = changed_entries->pdata[i];
        CacheEntry *entry = g_hash_table_lookup(cache->entries, &copy->id);
        if (entry != nullptr && !is_written)
            g_hash_table_add(cache->dirty_entries, entry);
        else if (entry != nullptr && entry->result.packed == copy->result.packed &&
                 copy->is_result_dirty)
            entry->is_result_dirty = false;
    }
    pthread_mutex_unlock(&cache->lock);
    pthread_mutex_unlock(&cache->save_lock);
    return is_written;
}
