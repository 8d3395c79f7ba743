/*
 * agent/workers/replay.h: one job's state for one bucket, rebuilt on demand.
 *
 * A step reads patterns that earlier steps opened, possibly on another worker. Those steps are
 * fetched and pruned to the ancestors of the required patterns, so the cost of taking over a bucket
 * is proportional to the depth of the search, not to its length.
 */
#pragma once

#include "agent/workers/messages.h"
#include "common/dataset/snapshot.h"

/* Callback that appends the step stored under `key` to `step`. */
typedef bool (*StepFetcher)(void *context, uint64_t key, Buffer *step, GError **error);

/* A job's state for one bucket. Not thread-safe. */
typedef struct Replay Replay;

/* Creates the state, and adds references to `bucket` and `budget`. */
[[nodiscard]] Replay *replay_new(Snapshot *bucket, const WorkerTask *task, Budget *budget,
                                 GError **error);
void replay_free(Replay *replay);

uint32_t replay_get_basket_count(const Replay *replay);

/* Returns false for a redelivered `task` that precedes the job's current setup step. */
bool replay_can_run_task(const Replay *replay, const WorkerTask *task);

/* Executes `task` and appends its reply to `reply`. After a failure, `replay` may only be freed. */
bool replay_run_task(Replay *replay, const WorkerTask *task, StepFetcher fetch_step, void *context,
                     Buffer *reply, GError **error);
