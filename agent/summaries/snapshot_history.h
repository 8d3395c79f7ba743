/*
 * agent/summaries/snapshot_history.h: the versions of each dataset on which cached results and
 * watches are based, from which a site computes the baskets that were since added or removed.
 * Thread-safe.
 */
#pragma once

#include "agent/summaries/window_checkpoints.h"
#include "common/query/query.h"

typedef struct SnapshotHistory SnapshotHistory;

/* Creates a history whose snapshots total at most `max_bytes`. The memory pool may evict them. */
[[nodiscard]] SnapshotHistory *snapshot_history_new(size_t max_bytes);
void snapshot_history_free(SnapshotHistory *history);

/* Returns a text that identifies the window and time range of `query`. Free it with g_free(). */
char *snapshot_history_format_scope(const Query *query);

/* Identifies a retained snapshot. */
typedef struct {
    const char *dataset, *scope, *version;
    const char *itemsets_hash; /* The hash of the only itemsets that may be counted in it. */
} SnapshotKey;

/* Returns the number of calls of snapshot_history_remove() so far. */
uint64_t snapshot_history_get_removal_count(const SnapshotHistory *history);

/*
 * Retains a reference to `snapshot`, unless data may have been removed from it. `removal_count` is
 * the value of snapshot_history_get_removal_count() from before `snapshot` was pinned.
 */
void snapshot_history_add(SnapshotHistory *history, const SnapshotKey *key, Snapshot *snapshot,
                          uint64_t removal_count);

/* Returns a new reference to the snapshot of `key`, or nullptr. */
[[nodiscard]] Snapshot *snapshot_history_find(SnapshotHistory *history, const SnapshotKey *key);

/*
 * Calls window_checkpoints_advance(). Returns nullptr without storing `snapshot` if data may have
 * been removed from it; `removal_count` is as for snapshot_history_add().
 */
[[nodiscard]] Snapshot *snapshot_history_advance_checkpoint(SnapshotHistory *history,
                                                            const CheckpointKey *key,
                                                            Snapshot *snapshot,
                                                            uint64_t removal_count);

/* Releases all snapshots and checkpoints of `dataset`, or of every dataset if `dataset` is nullptr.
 */
void snapshot_history_remove(SnapshotHistory *history, const char *dataset);

/* Releases expired checkpoints, and the snapshots of each dataset that is idle for two days. */
void snapshot_history_expire(SnapshotHistory *history);
