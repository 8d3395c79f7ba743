/*
 * agent/summaries/window_checkpoints.h: the window that each continuous query last processed.
 * Thread-safe.
 */
#pragma once

#include "common/dataset/snapshot.h"

/*
 * A cache of window snapshots. Losing a checkpoint only forces its query to recount the full
 * window.
 */
typedef struct WindowCheckpoints WindowCheckpoints;

[[nodiscard]] WindowCheckpoints *window_checkpoints_new(void);
void window_checkpoints_free(WindowCheckpoints *checkpoints);

/* Identifies a checkpoint. */
typedef struct {
    const char *dataset, *name;
    uint64_t serial;
} CheckpointKey;

/*
 * Stores `current_window` as the checkpoint after `key`. Returns a reference to the checkpoint of
 * `key`, or nullptr if it is not stored.
 */
Snapshot *window_checkpoints_advance(WindowCheckpoints *checkpoints, const CheckpointKey *key,
                                     Snapshot *current_window);

/* Removes the checkpoints of `dataset`, or of every dataset if `dataset` is nullptr. */
void window_checkpoints_remove(WindowCheckpoints *checkpoints, const char *dataset);

/* Removes the checkpoints that have not been advanced for CHECKPOINT_EXPIRY_S seconds. */
void window_checkpoints_expire(WindowCheckpoints *checkpoints);
