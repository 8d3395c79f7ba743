#include "proxy/knowledge/index_cache.h"

#include <pthread.h>

#include "common/base/error.h"
#include "common/base/lru_cache.h"
#include "common/base/memory_pool.h"
#include "common/base/scoped_lock.h"

enum {
    MAX_REFERENCE_COUNT = 4096,
    MAX_REFERENCE_BYTES = 2 * SAVE_TARGET_MAX_PATH_BYTES,
    IDLE_TIMEOUT_S = 1800
};

struct IndexCache {
    KnowledgeStore *knowledge;
    size_t max_bytes;
    /*
     * Serializes index loading, so that concurrent requests for one version build its index only
     * once.
     */
    pthread_mutex_t load_lock;
    LruCache *indexes;    /* The CachedIndex entries, keyed by version id. */
    pthread_mutex_t lock; /* Protects all fields below. */
    /* Maps version references to version ids, as resolved at `change_count`. */
    GHashTable *version_ids_by_reference;
    uint64_t change_count;
};

static void cached_index_clear(void *pointer)
{
    CachedIndex *cached_index = pointer;
    rule_index_free(cached_index->index);
    g_free(cached_index->version_name);
    g_free(cached_index->path);
    g_free(cached_index->dataset);
}

void cached_index_unref(void *cached_index)
{
    g_atomic_rc_box_release_full(cached_index, cached_index_clear);
}

IndexCache *index_cache_new(KnowledgeStore *knowledge, size_t max_bytes)
{
    IndexCache *cache = g_new(IndexCache, 1);
    *cache = (IndexCache){knowledge,
                          max_bytes,
                          PTHREAD_MUTEX_INITIALIZER,
                          lru_cache_new(max_bytes, g_atomic_rc_box_acquire, cached_index_unref),
                          PTHREAD_MUTEX_INITIALIZER,
                          .version_ids_by_reference =
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return cache;
}

void index_cache_free(IndexCache *cache)
{
    if (cache == nullptr)
        return;
    g_hash_table_unref(cache->version_ids_by_reference);
    lru_cache_free(cache->indexes);
    g_free(cache);
}

static CachedIndex *find_index_by_reference(IndexCache *cache, const char *version_ref,
                                            uint64_t *change_count)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    *change_count = knowledge_get_change_count(cache->knowledge);
    if (cache->change_count != *change_count ||
        g_hash_table_size(cache->version_ids_by_reference) >= MAX_REFERENCE_COUNT)
        g_hash_table_remove_all(cache->version_ids_by_reference);
    cache->change_count = *change_count;
    const int64_t *id = g_hash_table_lookup(cache->version_ids_by_reference, version_ref);
    return id != nullptr ? lru_cache_find(cache->indexes, id, sizeof *id) : nullptr;
}

/*
 * Returns the cached index of `version_id`, or nullptr, and records that `version_ref` resolves to
 * `version_id`. `change_count` must have been read before `version_ref` was resolved.
 */
static CachedIndex *find_index_by_version(IndexCache *cache, int64_t version_id,
                                          const char *version_ref, uint64_t change_count)
{
    pthread_mutex_lock(&cache->lock);
    if (change_count == cache->change_count && strlen(version_ref) <= MAX_REFERENCE_BYTES)
        g_hash_table_insert(cache->version_ids_by_reference, g_strdup(version_ref),
                            g_memdup2(&version_id, sizeof version_id));
    pthread_mutex_unlock(&cache->lock);
    return lru_cache_find(cache->indexes, &version_id, sizeof version_id);
}

void index_cache_expire(IndexCache *cache)
{
    lru_cache_expire(cache->indexes, IDLE_TIMEOUT_S);
}

static CachedIndex *load_index(IndexCache *cache, const char *version_ref, GError **error)
{
    g_autoptr(Budget) budget = budget_new(cache->max_bytes, UINT64_MAX);
    g_auto(Version) version = {0};
    RuleIndex *index =
        knowledge_build_rule_index(cache->knowledge, version_ref, &version, budget, error);
    if (index == nullptr) {
        if (budget_is_stopped(budget) && !memory_pool_is_contention(budget->stop_reason)) {
            g_clear_error(error);
            error_set(
                error, ERROR_MEMORY_LIMIT,
                "the index of the saved rules exceeds the proxy's rule-memory or max-memory limit");
        }
        return nullptr;
    }
    CachedIndex *cached_index = g_atomic_rc_box_new(CachedIndex);
    *cached_index = (CachedIndex){index, version_format_name(&version), g_strdup(version.path),
                                  g_strdup(version.provenance.fields[PROVENANCE_DATASET])};
    lru_cache_put(cache->indexes, &version.id, sizeof version.id, cached_index, budget->used_bytes);
    return cached_index;
}

CachedIndex *index_cache_get(IndexCache *cache, const char *version_ref, GError **error)
{
    uint64_t change_count = 0;
    CachedIndex *cached_index = find_index_by_reference(cache, version_ref, &change_count);
    g_auto(Version) version = {0};
    if (cached_index != nullptr ||
        !knowledge_find_version(cache->knowledge, version_ref, &version, error))
        return cached_index;
    cached_index = find_index_by_version(cache, version.id, version_ref, change_count);
    if (cached_index != nullptr)
        return cached_index;
    MUTEX_LOCK_SCOPED(&cache->load_lock);
    cached_index = find_index_by_version(cache, version.id, version_ref, change_count);
    if (cached_index == nullptr)
        cached_index = load_index(cache, version_ref, error);
    return cached_index;
}
