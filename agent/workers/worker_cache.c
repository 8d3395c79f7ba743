#include "agent/workers/worker_cache.h"

#include <pthread.h>

#include "agent/workers/bucket.h"
#include "agent/workers/replay.h"
#include "common/base/error.h"
#include "common/base/scoped_lock.h"

enum { MAX_DELETED_IDS = 256, JOB_IDLE_TIMEOUT_S = 300 };

/* A cached bucket, or a job's state for a bucket, which shares the bucket's baskets. */
typedef struct {
    /* `job_stream_id` is zero in the entry for the bucket itself. */
    BlobStreamId dataset_stream_id, job_stream_id;
    uint32_t bucket_key;
    Budget *budget;
    Snapshot *snapshot;
    Replay *replay;
    int64_t last_used_us;
} CacheEntry;

struct WorkerCache {
    const Broker *broker;
    size_t memory_limit_bytes;
    GPtrArray *entries;
    const WorkerTask *task; /* The task that is being executed. */

    pthread_mutex_t lock; /* Protects all fields below. */
    Budget *running_budget;
    BlobStreamId running_job_id;
    BlobStreamId deleted_ids[MAX_DELETED_IDS];
    size_t n_deleted, n_deletions_applied;
    bool is_stopped;
};

static void entry_free(void *data)
{
    CacheEntry *entry = data;
    replay_free(entry->replay);
    snapshot_unref(entry->snapshot);
    budget_unref(entry->budget);
    g_free(entry);
}

WorkerCache *worker_cache_new(const Broker *broker, size_t memory_limit_bytes)
{
    WorkerCache *cache = g_new(WorkerCache, 1);
    *cache = (WorkerCache){broker, memory_limit_bytes, g_ptr_array_new_with_free_func(entry_free),
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    return cache;
}

void worker_cache_free(WorkerCache *cache)
{
    if (cache == nullptr)
        return;
    g_ptr_array_unref(cache->entries);
    g_free(cache);
}

/*
 * Returns whether `stream_id` is among the recently deleted blob streams. The caller must hold
 * `cache->lock`.
 */
static bool is_stream_deleted(const WorkerCache *cache, BlobStreamId stream_id)
{
    for (size_t i = 0; i < MIN(cache->n_deleted, MAX_DELETED_IDS); i++) {
        if (cache->deleted_ids[i] == stream_id)
            return true;
    }
    return false;
}

void worker_cache_mark_deleted(WorkerCache *cache, BlobStreamId stream_id)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    cache->deleted_ids[cache->n_deleted++ % MAX_DELETED_IDS] = stream_id;
    if (cache->running_budget != nullptr && cache->running_job_id == stream_id)
        budget_cancel(cache->running_budget);
}

void worker_cache_stop(WorkerCache *cache)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    cache->is_stopped = true;
    if (cache->running_budget != nullptr)
        budget_cancel(cache->running_budget);
}

void worker_cache_expire(WorkerCache *cache)
{
    int64_t cutoff_time_us = g_get_monotonic_time() - JOB_IDLE_TIMEOUT_S * (int64_t)G_USEC_PER_SEC;
    MUTEX_LOCK_SCOPED(&cache->lock);
    bool has_new_deletions = cache->n_deletions_applied < cache->n_deleted;
    cache->n_deletions_applied = cache->n_deleted;
    for (guint i = cache->entries->len; i-- > 0;) {
        const CacheEntry *entry = cache->entries->pdata[i];
        if ((has_new_deletions && is_stream_deleted(cache, entry->dataset_stream_id)) ||
            (entry->job_stream_id != 0 &&
             (entry->last_used_us < cutoff_time_us ||
              (has_new_deletions && is_stream_deleted(cache, entry->job_stream_id)))))
            g_ptr_array_remove_index_fast(cache->entries, i);
    }
}

/* Records the `budget` of the running task, or nullptr if none is running. */
static void set_running_budget(WorkerCache *cache, Budget *budget)
{
    MUTEX_LOCK_SCOPED(&cache->lock);
    cache->running_budget = budget;
    cache->running_job_id = cache->task->job_stream_id;
    if (budget != nullptr && (cache->is_stopped || is_stream_deleted(cache, cache->running_job_id)))
        budget_cancel(budget);
}

static bool is_entry_for_bucket(const CacheEntry *entry, const WorkerTask *task)
{
    return entry->dataset_stream_id == task->dataset_stream_id &&
           entry->bucket_key == task->bucket_key;
}

static bool is_needed_by_task(const CacheEntry *entry, const WorkerTask *task)
{
    return is_entry_for_bucket(entry, task) &&
           (entry->job_stream_id == 0 || entry->job_stream_id == task->job_stream_id);
}

static size_t count_used_bytes(const WorkerCache *cache, bool counts_only_evictable)
{
    size_t bytes = 0;
    for (guint i = 0; i < cache->entries->len; i++) {
        const CacheEntry *entry = cache->entries->pdata[i];
        bytes += counts_only_evictable && is_needed_by_task(entry, cache->task)
                     ? 0
                     : entry->budget->used_bytes;
    }
    return bytes;
}

/*
 * Defines the eviction order. Entries of other datasets come first, least recently used first. A
 * job accesses its own buckets cyclically, so among those the most recently used is evicted first.
 */
static bool should_evict_first(const CacheEntry *a, const CacheEntry *b, const WorkerTask *task)
{
    bool a_is_other_dataset = a->dataset_stream_id != task->dataset_stream_id;
    if (a_is_other_dataset != (b->dataset_stream_id != task->dataset_stream_id))
        return a_is_other_dataset;
    return a_is_other_dataset ? a->last_used_us < b->last_used_us
                              : a->last_used_us > b->last_used_us;
}

static void evict_one_bucket(WorkerCache *cache)
{
    CacheEntry evicted_entry = {0};
    for (guint i = 0; i < cache->entries->len; i++) {
        const CacheEntry *entry = cache->entries->pdata[i];
        if (!is_needed_by_task(entry, cache->task) &&
            (evicted_entry.budget == nullptr ||
             should_evict_first(entry, &evicted_entry, cache->task)))
            evicted_entry = *entry;
    }
    for (guint i = cache->entries->len; i-- > 0;) {
        const CacheEntry *entry = cache->entries->pdata[i];
        if (entry->dataset_stream_id == evicted_entry.dataset_stream_id &&
            entry->bucket_key == evicted_entry.bucket_key && !is_needed_by_task(entry, cache->task))
            g_ptr_array_remove_index_fast(cache->entries, i);
    }
}

/*
 * Finds or creates the entry for the current task, and raises its memory limit to all unused
 * memory.
 */
static CacheEntry *acquire_entry(WorkerCache *cache, BlobStreamId job_stream_id)
{
    const WorkerTask *task = cache->task;
    CacheEntry *entry = nullptr;
    for (guint i = 0; i < cache->entries->len && entry == nullptr; i++) {
        CacheEntry *candidate = cache->entries->pdata[i];
        entry = is_entry_for_bucket(candidate, task) && candidate->job_stream_id == job_stream_id
                    ? candidate
                    : nullptr;
    }
    if (entry == nullptr) {
        entry = g_new(CacheEntry, 1);
        *entry = (CacheEntry){task->dataset_stream_id, job_stream_id, task->bucket_key,
                              .budget = budget_new(1, 0)};
        g_ptr_array_add(cache->entries, entry);
    }
    size_t other_entry_bytes = count_used_bytes(cache, false) - entry->budget->used_bytes;
    entry->budget->memory_limit_bytes =
        cache->memory_limit_bytes - MIN(other_entry_bytes, cache->memory_limit_bytes);
    entry->last_used_us = g_get_monotonic_time();
    return entry;
}

static bool fetch_step(void *context, uint64_t key, Buffer *step, GError **error)
{
    const WorkerCache *cache = context;
    return blob_store_get(cache->broker, cache->task->job_stream_id, key, step, error);
}

static bool load_bucket(WorkerCache *cache, CacheEntry *entry, GError **error)
{
    g_auto(Buffer) packed = {.budget = entry->budget};
    set_running_budget(cache, entry->budget);
    if (blob_store_get(cache->broker, entry->dataset_stream_id, entry->bucket_key, &packed, error))
        entry->snapshot =
            bucket_unpack(byte_reader_from_bytes(packed.data, packed.size), entry->budget, error);
    set_running_budget(cache, nullptr);
    return entry->snapshot != nullptr && budget_check(entry->budget, error);
}

static bool try_run_task(WorkerCache *cache, Buffer *reply, uint32_t *n_baskets, GError **error)
{
    const WorkerTask *task = cache->task;
    CacheEntry *bucket_entry = acquire_entry(cache, 0);
    if (bucket_entry->snapshot == nullptr && !load_bucket(cache, bucket_entry, error)) {
        g_ptr_array_remove_fast(cache->entries, bucket_entry);
        return false;
    }
    CacheEntry *entry = acquire_entry(cache, task->job_stream_id);
    set_running_budget(cache, entry->budget);
    if (entry->replay != nullptr && !replay_can_run_task(entry->replay, task))
        g_clear_pointer(&entry->replay, replay_free);
    if (entry->replay == nullptr)
        entry->replay = replay_new(bucket_entry->snapshot, task, entry->budget, error);
    *reply = (Buffer){.budget = entry->budget};
    bool ok = entry->replay != nullptr &&
              replay_run_task(entry->replay, task, fetch_step, cache, reply, error);
    set_running_budget(cache, nullptr);
    if (ok) {
        *n_baskets = replay_get_basket_count(entry->replay);
    } else {
        buffer_clear(reply);
        g_ptr_array_remove_fast(cache->entries, entry);
    }
    return ok;
}

bool worker_cache_run_task(WorkerCache *cache, const WorkerTask *task, Buffer *reply,
                           uint32_t *n_baskets, GError **error)
{
    cache->task = task;
    /*
     * If the default amount of free memory is insufficient, evict more entries and restart the
     * task.
     */
    const size_t max_other_entry_bytes[] = {cache->memory_limit_bytes / 4 * 3,
                                            cache->memory_limit_bytes / 3, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(max_other_entry_bytes); i++) {
        while (count_used_bytes(cache, true) > max_other_entry_bytes[i])
            evict_one_bucket(cache);
        if (try_run_task(cache, reply, n_baskets, error))
            return true;
        if (!g_error_matches(*error, FEDMINE_ERROR, ERROR_MEMORY_LIMIT))
            return false;
        g_clear_error(error);
    }
    g_autofree char *limit_text =
        g_format_size_full(cache->memory_limit_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return error_set(error, ERROR_MEMORY_LIMIT,
                     "a task exceeds the worker's per-thread memory limit of %s (max-memory); "
                     "lower bucket-size or task-size, or raise the threshold",
                     limit_text);
}
