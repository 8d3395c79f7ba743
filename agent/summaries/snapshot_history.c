#include "agent/summaries/snapshot_history.h"

#include <pthread.h>

#include "common/base/lru_cache.h"
#include "common/base/scoped_lock.h"

enum { MAX_VERSIONS_PER_DATASET = 8, IDLE_TIMEOUT_S = 2 * 24 * 3600 };

typedef struct {
    char *name; /* The format_version_name() of the snapshot's key. */
    Snapshot *snapshot;
} RetainedVersion;

/* An immutable, reference-counted list of the versions of one dataset, newest first. */
typedef struct {
    RetainedVersion versions[MAX_VERSIONS_PER_DATASET];
    size_t length;
} VersionList;

struct SnapshotHistory {
    LruCache *version_lists; /* Maps a dataset name to its VersionList. */
    size_t max_bytes;
    pthread_mutex_t lock; /* Serializes the storing and removal of snapshots. */
    _Atomic uint64_t removal_count;
    WindowCheckpoints *checkpoints;
};

static void clear_version_list(void *pointer)
{
    VersionList *list = pointer;
    for (size_t i = 0; i < list->length; i++) {
        g_free(list->versions[i].name);
        snapshot_unref(list->versions[i].snapshot);
    }
}

static void unref_version_list(void *list)
{
    g_atomic_rc_box_release_full(list, clear_version_list);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VersionList, unref_version_list)

static void *ref_version_list(void *list)
{
    return g_atomic_rc_box_acquire(list);
}

SnapshotHistory *snapshot_history_new(size_t max_bytes)
{
    SnapshotHistory *history = g_new(SnapshotHistory, 1);
    *history = (SnapshotHistory){lru_cache_new(max_bytes, ref_version_list, unref_version_list),
                                 max_bytes, PTHREAD_MUTEX_INITIALIZER, 0, window_checkpoints_new()};
    return history;
}

void snapshot_history_free(SnapshotHistory *history)
{
    lru_cache_free(history->version_lists);
    window_checkpoints_free(history->checkpoints);
    g_free(history);
}

char *snapshot_history_format_scope(const Query *query)
{
    return g_strdup_printf("%u %d %" G_GINT64_FORMAT " %d %" G_GINT64_FORMAT, query->window.last,
                           query->from.is_set, query->from.unix_us, query->before.is_set,
                           query->before.unix_us);
}

static VersionList *find_version_list(const SnapshotHistory *history, const char *dataset)
{
    return lru_cache_find(history->version_lists, dataset, strlen(dataset) + 1);
}

static char *format_version_name(const SnapshotKey *key)
{
    return g_strdup_printf("%s\n%zu:%s%s", key->scope, strlen(key->version), key->version,
                           key->itemsets_hash);
}

static Snapshot *find_snapshot(const VersionList *list, const char *name)
{
    for (size_t i = 0; list != nullptr && i < list->length; i++) {
        if (g_str_equal(list->versions[i].name, name))
            return list->versions[i].snapshot;
    }
    return nullptr;
}

/* Adds the segments of `snapshot` to `counted_segments`, and returns the size of the new ones. */
static size_t count_unshared_bytes(const Snapshot *snapshot, GHashTable *counted_segments)
{
    size_t n_bytes = 0;
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        if (g_hash_table_add(counted_segments, snapshot->parts[i].segment))
            n_bytes += segment_get_basket_bytes(snapshot->parts[i].segment);
    }
    return n_bytes;
}

uint64_t snapshot_history_get_removal_count(const SnapshotHistory *history)
{
    return history->removal_count;
}

void snapshot_history_add(SnapshotHistory *history, const SnapshotKey *key, Snapshot *snapshot,
                          uint64_t removal_count)
{
    MUTEX_LOCK_SCOPED(&history->lock);
    if (removal_count != history->removal_count)
        return;
    g_autofree char *name = format_version_name(key);
    g_autoptr(VersionList) old_list = find_version_list(history, key->dataset);
    g_autoptr(VersionList) list = g_atomic_rc_box_new0(VersionList);
    g_autoptr(GHashTable) counted_segments = g_hash_table_new(nullptr, nullptr);
    const RetainedVersion new_version = {name, snapshot};
    size_t n_old_versions = old_list != nullptr ? old_list->length : 0;
    size_t total_bytes = 0;
    for (size_t i = 0; i <= n_old_versions && list->length < MAX_VERSIONS_PER_DATASET; i++) {
        const RetainedVersion *entry = i == 0 ? &new_version : &old_list->versions[i - 1];
        if (find_snapshot(list, entry->name) != nullptr)
            continue;
        size_t n_bytes = count_unshared_bytes(entry->snapshot, counted_segments);
        if (total_bytes + n_bytes > history->max_bytes)
            break;
        total_bytes += n_bytes;
        list->versions[list->length++] =
            (RetainedVersion){g_strdup(entry->name), snapshot_ref(entry->snapshot)};
    }
    lru_cache_put(history->version_lists, key->dataset, strlen(key->dataset) + 1, list,
                  total_bytes);
}

Snapshot *snapshot_history_find(SnapshotHistory *history, const SnapshotKey *key)
{
    g_autofree char *name = format_version_name(key);
    g_autoptr(VersionList) list = find_version_list(history, key->dataset);
    Snapshot *snapshot = find_snapshot(list, name);
    return snapshot != nullptr ? snapshot_ref(snapshot) : nullptr;
}

Snapshot *snapshot_history_advance_checkpoint(SnapshotHistory *history, const CheckpointKey *key,
                                              Snapshot *snapshot, uint64_t removal_count)
{
    MUTEX_LOCK_SCOPED(&history->lock);
    return removal_count == history->removal_count
               ? window_checkpoints_advance(history->checkpoints, key, snapshot)
               : nullptr;
}

static bool has_dataset_key(const void *key, [[maybe_unused]] const void *list, const void *dataset)
{
    return dataset == nullptr || g_str_equal(key, dataset);
}

void snapshot_history_remove(SnapshotHistory *history, const char *dataset)
{
    MUTEX_LOCK_SCOPED(&history->lock);
    history->removal_count++;
    lru_cache_remove_matching(history->version_lists, has_dataset_key, dataset);
    window_checkpoints_remove(history->checkpoints, dataset);
}

void snapshot_history_expire(SnapshotHistory *history)
{
    lru_cache_expire(history->version_lists, IDLE_TIMEOUT_S);
    window_checkpoints_expire(history->checkpoints);
}
