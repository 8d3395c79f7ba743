#include "agent/summaries/window_checkpoints.h"

#include <pthread.h>

#include "common/base/scoped_lock.h"

enum { MAX_CHECKPOINTS = 256, CHECKPOINT_EXPIRY_S = 300 };

typedef struct {
    Snapshot *snapshot;
    uint64_t serial;
    int64_t updated_us;
} WindowCheckpoint;

struct WindowCheckpoints {
    pthread_mutex_t lock;
    GHashTable *checkpoints_by_name;
};

static void checkpoint_free(void *checkpoint)
{
    snapshot_unref(((WindowCheckpoint *)checkpoint)->snapshot);
    g_free(checkpoint);
}

WindowCheckpoints *window_checkpoints_new(void)
{
    WindowCheckpoints *checkpoints = g_new(WindowCheckpoints, 1);
    *checkpoints = (WindowCheckpoints){
        PTHREAD_MUTEX_INITIALIZER,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, checkpoint_free)};
    return checkpoints;
}

void window_checkpoints_free(WindowCheckpoints *checkpoints)
{
    if (checkpoints == nullptr)
        return;
    g_hash_table_unref(checkpoints->checkpoints_by_name);
    g_free(checkpoints);
}

Snapshot *window_checkpoints_advance(WindowCheckpoints *checkpoints, const CheckpointKey *key,
                                     Snapshot *current_window)
{
    g_autofree char *name = g_strconcat(key->dataset, "\n", key->name, nullptr);
    MUTEX_LOCK_SCOPED(&checkpoints->lock);
    const WindowCheckpoint *existing_checkpoint =
        g_hash_table_lookup(checkpoints->checkpoints_by_name, name);
    Snapshot *previous_window =
        existing_checkpoint != nullptr && existing_checkpoint->serial == key->serial
            ? snapshot_ref(existing_checkpoint->snapshot)
            : nullptr;
    if (existing_checkpoint != nullptr ||
        g_hash_table_size(checkpoints->checkpoints_by_name) < MAX_CHECKPOINTS) {
        WindowCheckpoint new_checkpoint = {snapshot_ref(current_window), key->serial + 1,
                                           g_get_monotonic_time()};
        g_hash_table_insert(checkpoints->checkpoints_by_name, g_strdup(name),
                            g_memdup2(&new_checkpoint, sizeof new_checkpoint));
    }
    return previous_window;
}

static gboolean has_name_prefix(void *name, [[maybe_unused]] void *checkpoint, void *prefix)
{
    return g_str_has_prefix(name, prefix);
}

void window_checkpoints_remove(WindowCheckpoints *checkpoints, const char *dataset)
{
    g_autofree char *prefix =
        dataset != nullptr ? g_strconcat(dataset, "\n", nullptr) : g_strdup("");
    MUTEX_LOCK_SCOPED(&checkpoints->lock);
    g_hash_table_foreach_remove(checkpoints->checkpoints_by_name, has_name_prefix, prefix);
}

static gboolean has_expired([[maybe_unused]] void *name, void *checkpoint,
                            [[maybe_unused]] void *context)
{
    return g_get_monotonic_time() - ((const WindowCheckpoint *)checkpoint)->updated_us >
           (int64_t)CHECKPOINT_EXPIRY_S * G_USEC_PER_SEC;
}

void window_checkpoints_expire(WindowCheckpoints *checkpoints)
{
    MUTEX_LOCK_SCOPED(&checkpoints->lock);
    g_hash_table_foreach_remove(checkpoints->checkpoints_by_name, has_expired, nullptr);
}
