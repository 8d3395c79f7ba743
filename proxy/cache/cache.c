#include "proxy/cache/cache.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/memory_pool.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"
#include "proxy/cache/cache_file.h"
#include "proxy/cache/cache_state.h"
#include "proxy/cache/subsumption.h"

enum {
    MAX_BASIS_ENTRY_COUNT = 3,
    MAX_FREQUENT_ENTRY_COUNT = 32,
    /*
     * A result larger than this size is stored only if its mining time far exceeds its write time.
     */
    UNCONDITIONAL_STORE_MAX_BYTES = 16 << 20,
    STORED_BYTES_PER_MINING_US = 50,
    MAX_RESULT_BYTES = 512 << 20,
    SAVE_INTERVAL_US = 100000,
    SAVE_RETRY_INTERVAL_US = 2000000,
};

/*
 * Minimum access score for background refresh. Three requests within a quarter of the half-life
 * reach this score.
 */
constexpr double MIN_FREQUENT_ACCESS_SCORE = 2.5;

static void *run_save_thread(void *argument)
{
    Cache *cache = argument;
    bool is_failing = false;
    for (bool is_closing = false; !is_closing;) {
        pthread_mutex_lock(&cache->lock);
        while (!cache->is_closing &&
               g_hash_table_size(cache->dirty_entries) + cache->deleted_ids->len == 0)
            pthread_cond_wait(&cache->work_available, &cache->lock);
        is_closing = cache->is_closing;
        pthread_mutex_unlock(&cache->lock);
        g_autoptr(GError) error = nullptr;
        if (!cache_save(cache, &error) && !is_failing)
            log_warning("%s; the cache continues in memory only", error->message);
        is_failing = error != nullptr;
        pthread_mutex_lock(&cache->lock);
        if (!cache->is_closing)
            timed_wait_on_condition(&cache->stop_requested, &cache->lock,
                                    is_failing ? SAVE_RETRY_INTERVAL_US : SAVE_INTERVAL_US);
        pthread_mutex_unlock(&cache->lock);
    }
    return nullptr;
}

Cache *cache_open(const char *directory, const SiteRegistry *site_registry,
                  const CacheLimits *limits, GError **error)
{
    Cache *cache = g_new(Cache, 1);
    *cache = (Cache){
        .limits = *limits,
        .store = cache_file_open(directory, error),
        .save_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, cache_entry_free),
        .key_groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                            (GDestroyNotify)g_ptr_array_unref),
        .basis_entries = basis_index_new(),
        .dirty_entries = g_hash_table_new(nullptr, nullptr),
        .deleted_ids = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .work_available = PTHREAD_COND_INITIALIZER,
        .stop_requested = PTHREAD_COND_INITIALIZER};
    g_autoptr(GPtrArray) entries =
        cache->store != nullptr
            ? cache_file_read(cache->store, site_registry, cache->deleted_ids, error)
            : nullptr;
    if (entries == nullptr) {
        cache_free(cache);
        return nullptr;
    }
    while (entries->len > 0)
        cache_add_entry(cache, g_ptr_array_steal_index(entries, entries->len - 1));
    cache_evict(cache);
    memory_pool_add_cache(cache, cache_try_unload_oldest);
    return cache;
}

bool cache_start(Cache *cache, GError **error)
{
    cache->is_started = pthread_create(&cache->save_thread, nullptr, run_save_thread, cache) == 0;
    return cache->is_started ||
           error_set(error, ERROR_INTERNAL, "cannot start the cache's writer thread");
}

void cache_free(Cache *cache)
{
    if (cache == nullptr)
        return;
    memory_pool_remove_cache(cache);
    pthread_mutex_lock(&cache->lock);
    cache->is_closing = true;
    pthread_cond_signal(&cache->work_available);
    pthread_cond_signal(&cache->stop_requested);
    pthread_mutex_unlock(&cache->lock);
    if (cache->is_started)
        pthread_join(cache->save_thread, nullptr);
    g_hash_table_unref(cache->entries);
    g_hash_table_unref(cache->key_groups);
    g_hash_table_unref(cache->basis_entries);
    g_hash_table_unref(cache->dirty_entries);
    g_array_unref(cache->deleted_ids);
    store_free(cache->store);
    g_free(cache);
}

static bool is_in_dataset(const CacheEntry *entry, const char *dataset)
{
    return strcmp(entry->key->dataset->name, dataset) == 0;
}

static bool is_result_valid(const CachedResult *result, CacheValidity validity)
{
    return result->fingerprint != nullptr && result->checked_us >= validity.min_checked_us &&
           (validity.fingerprint == nullptr ||
            strcmp(validity.fingerprint, result->fingerprint) == 0);
}

static CacheEntry *find_equivalent_entry(const Cache *cache, const CacheKey *key,
                                         CacheValidity validity)
{
    const GPtrArray *key_group = g_hash_table_lookup(cache->key_groups, key->key_group);
    CacheEntry *newest_entry = nullptr;
    for (guint i = 0; key_group != nullptr && i < key_group->len; i++) {
        CacheEntry *entry = key_group->pdata[i];
        if (is_result_valid(&entry->result, validity) &&
            cache_key_has_same_threshold(entry->key, key, entry->result.basket_count) &&
            (newest_entry == nullptr || entry->result.checked_us > newest_entry->result.checked_us))
            newest_entry = entry;
    }
    return newest_entry;
}

static GList *find_basis_entries(const Cache *cache, const CacheKey *key, CacheValidity validity)
{
    GList *matches = nullptr;
    g_autoptr(GList) candidates = basis_index_find(cache->basis_entries, key);
    for (const GList *iter = candidates; iter != nullptr; iter = iter->next) {
        CacheEntry *entry = iter->data;
        if (is_result_valid(&entry->result, validity) &&
            subsumption_can_derive(entry->key->query, key->query, entry->result.basket_count))
            matches = g_list_prepend(matches, entry);
    }
    return matches;
}

static int compare_result_size(const void *a, const void *b)
{
    size_t left_bytes = ((const CacheEntry *)a)->result.size_bytes;
    size_t right_bytes = ((const CacheEntry *)b)->result.size_bytes;
    return (left_bytes > right_bytes) - (left_bytes < right_bytes);
}

GPtrArray *cache_find(Cache *cache, const CacheKey *key, CacheValidity validity)
{
    GPtrArray *matches = g_ptr_array_new_with_free_func(cache_entry_free);
    pthread_mutex_lock(&cache->lock);
    const CacheEntry *equivalent_entry = find_equivalent_entry(cache, key, validity);
    g_autoptr(GList) basis_entries =
        equivalent_entry == nullptr
            ? g_list_sort(find_basis_entries(cache, key, validity), compare_result_size)
            : nullptr;
    if (equivalent_entry != nullptr)
        g_ptr_array_add(matches, cache_entry_copy(equivalent_entry));
    /*
     * Select the smallest basis entries, which are the fastest to filter, and the largest, which is
     * the most likely to cover the query.
     */
    for (const GList *iter = basis_entries; iter != nullptr; iter = iter->next) {
        if (matches->len < MAX_BASIS_ENTRY_COUNT - 1 || iter->next == nullptr)
            g_ptr_array_add(matches, cache_entry_copy(iter->data));
    }
    pthread_mutex_unlock(&cache->lock);
    return matches;
}

static bool is_downward_closed(const Query *basis_query)
{
    return basis_query->pattern_class == KIND_ALL && basis_query->itemset.min_size <= 1 &&
           *basis_query->itemset.required_items == nullptr &&
           *basis_query->itemset.excluded_items == nullptr;
}

/*
 * Returns whether `result` is a better start for an update of `query` than `other_result`. The
 * threshold of a top-K query is unknown, so its newest basis is the most likely to cover it.
 */
static bool is_preferred_basis(const CachedResult *result, const CachedResult *other_result,
                               const Query *query)
{
    return result->is_retained != other_result->is_retained &&
                   (query->top == 0 || result->checked_us == other_result->checked_us)
               ? result->is_retained
               : result->checked_us > other_result->checked_us;
}

CacheEntry *cache_find_updatable_basis(Cache *cache, const CacheKey *key)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    g_autoptr(GList) basis_entries =
        g_list_sort(find_basis_entries(cache, key, (CacheValidity){0}), compare_result_size);
    const CacheEntry *best_entry = nullptr;
    for (const GList *iter = basis_entries; iter != nullptr; iter = iter->next) {
        const CacheEntry *entry = iter->data;
        if (is_downward_closed(entry->key->query) &&
            (best_entry == nullptr ||
             is_preferred_basis(&entry->result, &best_entry->result, key->query)))
            best_entry = entry;
    }
    return best_entry != nullptr ? cache_entry_copy(best_entry) : nullptr;
}

bool cache_has_candidate(Cache *cache, const CacheKey *key)
{
    pthread_mutex_lock(&cache->lock);
    bool has_equivalent_entry = find_equivalent_entry(cache, key, (CacheValidity){0}) != nullptr;
    g_autoptr(GList) basis_entries =
        has_equivalent_entry ? nullptr : find_basis_entries(cache, key, (CacheValidity){0});
    pthread_mutex_unlock(&cache->lock);
    return has_equivalent_entry || basis_entries != nullptr;
}

/*
 * Returns the entry that `match` is a copy of, or nullptr if it was removed or its result changed.
 */
static CacheEntry *find_original_entry(const Cache *cache, const CacheEntry *match)
{
    CacheEntry *entry = g_hash_table_lookup(cache->entries, &match->id);
    return entry != nullptr && g_strcmp0(entry->result.fingerprint, match->result.fingerprint) == 0
               ? entry
               : nullptr;
}

void cache_discard_result(Cache *cache, const CacheEntry *match)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    CacheEntry *entry = find_original_entry(cache, match);
    if (entry != nullptr)
        cache_drop_result(cache, entry);
}

bool cache_load_result(Cache *cache, CacheEntry *match)
{
    if (match->result.packed != nullptr)
        return true;
    g_autoptr(Budget) budget = budget_new(memory_pool_get_capacity(), 0);
    match->result.packed = cache_file_read_result(cache->store, match, budget);
    if (budget_is_stopped(budget))
        return false;
    pthread_mutex_lock(&cache->lock);
    CacheEntry *entry = find_original_entry(cache, match);
    if (entry != nullptr && entry->result.packed == nullptr && match->result.packed == nullptr)
        cache_drop_result(cache, entry);
    else if (entry != nullptr && entry->result.packed == nullptr)
        cache_retain_in_memory(cache, entry, match->result.packed);
    pthread_mutex_unlock(&cache->lock);
    return match->result.packed != nullptr;
}

static void record_validation(CachedResult *result, int64_t checked_us, SiteVersions *site_versions)
{
    if (checked_us <= result->checked_us)
        return;
    site_versions_unref(result->site_versions);
    result->site_versions = site_versions_ref(site_versions);
    result->checked_us = checked_us;
}

void cache_touch(Cache *cache, const CacheEntry *match, bool is_derivation_access,
                 SiteVersions *site_versions)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    CacheEntry *entry = find_original_entry(cache, match);
    if (entry != nullptr && site_versions != nullptr)
        record_validation(&entry->result, site_versions->start_us, site_versions);
    if (entry != nullptr && is_derivation_access)
        cache_increment_score(cache, entry);
    if (entry != nullptr && entry->result.packed != nullptr) {
        g_queue_unlink(&cache->lru_queue, &entry->lru_link);
        g_queue_push_tail_link(&cache->lru_queue, &entry->lru_link);
    }
}

uint64_t cache_get_epoch(Cache *cache)
{
    return cache->epoch;
}

/*
 * Returns the entry whose query line equals that of `key`, otherwise an equivalent entry, otherwise
 * a newly added entry.
 */
static CacheEntry *find_or_add_entry(Cache *cache, CacheKey *key, uint32_t basket_count)
{
    const GPtrArray *key_group = g_hash_table_lookup(cache->key_groups, key->key_group);
    CacheEntry *match = nullptr;
    for (guint i = 0; key_group != nullptr && i < key_group->len; i++) {
        CacheEntry *entry = key_group->pdata[i];
        if (cache_key_has_same_threshold(entry->key, key, basket_count) &&
            (match == nullptr || strcmp(entry->key->query_line, key->query_line) == 0))
            match = entry;
    }
    if (match != nullptr)
        return match;
    match = g_new(CacheEntry, 1);
    *match = (CacheEntry){.id = cache->last_id + 1, .key = cache_key_ref(key)};
    cache_add_entry(cache, match);
    return match;
}

uint64_t cache_record_access(Cache *cache, CacheKey *key, const char *user, uint32_t basket_count,
                             uint64_t epoch)
{
    uint64_t access_count = 1;
    MUTEX_LOCK_SCOPED(&cache->lock);
    if (epoch == cache->epoch) {
        CacheEntry *entry = find_or_add_entry(cache, key, basket_count);
        access_count = ++entry->access_count;
        entry->is_refreshable = true;
        cache_increment_score(cache, entry);
        UsageRecord *usage = entry_find_usage(entry, user);
        if (usage == nullptr)
            usage = entry_add_usage(entry, &(UsageRecord){(char *)user, .key = key});
        usage->access_count++;
        usage->last_used_us = entry->last_used_us;
        cache_evict(cache);
    }
    return access_count;
}

static bool is_within_size_limit(const Cache *cache, size_t bytes)
{
    return bytes <=
           MIN(MIN(cache->limits.max_bytes / 2, cache->limits.memory_bytes), MAX_RESULT_BYTES);
}

bool cache_should_store(Cache *cache, const CacheKey *key, const CachedResult *result)
{
    pthread_mutex_lock(&cache->lock);
    CacheEntry *entry =
        find_equivalent_entry(cache, key, (CacheValidity){.fingerprint = result->fingerprint});
    bool is_stored = entry != nullptr && (entry->result.is_basis || !result->is_basis);
    if (is_stored)
        record_validation(&entry->result, result->checked_us, result->site_versions);
    pthread_mutex_unlock(&cache->lock);
    return !is_stored && is_within_size_limit(cache, result->size_bytes) &&
           (int64_t)result->size_bytes <= MAX(UNCONDITIONAL_STORE_MAX_BYTES,
                                              result->mining_time_us * STORED_BYTES_PER_MINING_US);
}

void cache_put(Cache *cache, CacheKey *key, const CachedResult *result, uint64_t epoch)
{
    pthread_mutex_lock(&cache->lock);
    CacheEntry *entry = epoch == cache->epoch && is_within_size_limit(cache, result->size_bytes)
                            ? find_or_add_entry(cache, key, result->basket_count)
                            : nullptr;
    /* Compare `checked_us`, because a job on older data may finish after a job on newer data. */
    if (entry != nullptr && result->checked_us >= entry->result.checked_us) {
        cache_drop_result(cache, entry);
        entry->result = cached_result_copy(result);
        g_autoptr(GBytes) packed = g_steal_pointer(&entry->result.packed);
        cache->total_bytes += result->size_bytes;
        if (result->is_basis)
            basis_index_add(cache->basis_entries, entry);
        if (entry->access_count == 0)
            cache_increment_score(cache, entry);
        cache_retain_in_memory(cache, entry, packed);
        cache_evict(cache);
    }
    pthread_mutex_unlock(&cache->lock);
}

GPtrArray *cache_list_frequently_used(Cache *cache)
{
    GPtrArray *copies = g_ptr_array_new_with_free_func(cache_entry_free);
    int64_t now_us = g_get_real_time();
    g_autoptr(GList) frequent_entries = nullptr;
    GHashTableIter iter;
    void *value = nullptr;
    MUTEX_LOCK_SCOPED(&cache->lock);
    g_hash_table_iter_init(&iter, cache->entries);
    while (g_hash_table_iter_next(&iter, nullptr, &value)) {
        const CacheEntry *entry = value;
        if (entry->is_refreshable && entry->result.fingerprint != nullptr &&
            entry->access_score >= MIN_FREQUENT_ACCESS_SCORE &&
            cache_get_score_at(cache, entry, now_us) >= MIN_FREQUENT_ACCESS_SCORE)
            frequent_entries = g_list_prepend(frequent_entries, value);
    }
    frequent_entries =
        g_list_reverse(g_list_sort_with_data(frequent_entries, cache_compare_scores, cache));
    for (const GList *link = frequent_entries;
         link != nullptr && copies->len < MAX_FREQUENT_ENTRY_COUNT; link = link->next)
        g_ptr_array_add(copies, cache_entry_copy(link->data));
    return copies;
}

void cache_suspend_refresh(Cache *cache, const CacheEntry *match)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    CacheEntry *entry = g_hash_table_lookup(cache->entries, &match->id);
    if (entry != nullptr)
        entry->is_refreshable = false;
}

GPtrArray *cache_list(Cache *cache, const Dataset *dataset, const char *user)
{
    GPtrArray *copies = g_ptr_array_new_with_free_func(cache_entry_free);
    GHashTableIter iter;
    void *entry = nullptr;
    MUTEX_LOCK_SCOPED(&cache->lock);
    g_hash_table_iter_init(&iter, cache->entries);
    while (g_hash_table_iter_next(&iter, nullptr, &entry)) {
        if (dataset != nullptr && !is_in_dataset(entry, dataset->name))
            continue;
        CacheEntry *copy = cache_entry_copy(entry);
        const UsageRecord *usage = entry_find_usage(entry, user);
        if (usage != nullptr)
            entry_add_usage(copy, usage);
        g_ptr_array_add(copies, copy);
    }
    return copies;
}

bool cache_delete_user_usage_records(Cache *cache, const char *user, GError **error)
{
    pthread_mutex_lock(&cache->lock);
    g_autoptr(GList) entries = g_hash_table_get_values(cache->entries);
    for (const GList *iter = entries; iter != nullptr; iter = iter->next) {
        CacheEntry *entry = iter->data;
        const UsageRecord *usage = entry_find_usage(entry, user);
        if (usage == nullptr)
            continue;
        g_array_remove_index_fast(
            entry->usage_records,
            (guint)(usage - &g_array_index(entry->usage_records, UsageRecord, 0)));
        cache_mark_dirty(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);
    return cache_save(cache, error);
}

void cache_mark_stale(Cache *cache, const char *dataset, int64_t before_us)
{
    pthread_mutex_lock(&cache->lock);
    g_autoptr(GList) entries = g_hash_table_get_values(cache->entries);
    for (const GList *iter = entries; iter != nullptr; iter = iter->next) {
        CacheEntry *entry = iter->data;
        int64_t checked_us = entry->result.checked_us;
        if (checked_us > 0 && checked_us < before_us &&
            (dataset == nullptr || is_in_dataset(entry, dataset))) {
            entry->result.checked_us = 0;
            cache_mark_dirty(cache, entry);
        }
    }
    pthread_mutex_unlock(&cache->lock);
}

bool cache_purge(Cache *cache, const char *dataset, GError **error)
{
    pthread_mutex_lock(&cache->lock);
    cache->epoch++;
    g_autoptr(GList) entries = g_hash_table_get_values(cache->entries);
    for (const GList *iter = entries; iter != nullptr; iter = iter->next) {
        if (is_in_dataset(iter->data, dataset))
            cache_drop_entry(cache, iter->data);
    }
    pthread_mutex_unlock(&cache->lock);
    /*
     * On a full disk, the deletions may succeed even though writing the results of other datasets
     * fails.
     */
    g_autoptr(GError) cause = nullptr;
    bool is_saved = cache_save(cache, &cause);
    pthread_mutex_lock(&cache->lock);
    bool is_deleted = is_saved || cache->deleted_ids->len == 0;
    pthread_mutex_unlock(&cache->lock);
    if (!is_deleted)
        g_propagate_error(error, g_steal_pointer(&cause));
    return is_deleted && store_erase_deleted_data(cache->store, error);
}
