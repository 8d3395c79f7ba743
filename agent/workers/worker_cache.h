/*
 * agent/workers/worker_cache.h: the buckets and job states that one worker thread holds in memory.
 */
#pragma once

#include "agent/workers/blob_store.h"
#include "agent/workers/messages.h"

typedef struct WorkerCache WorkerCache;

[[nodiscard]] WorkerCache *worker_cache_new(const Broker *broker, size_t memory_limit_bytes);
void worker_cache_free(WorkerCache *cache);

/*
 * Executes `task`, fetching missing data and evicting entries as needed. `reply` must be
 * zero-initialized, and must be cleared before the next call. Fails with ERROR_CANCELLED if the job
 * ends or the worker stops.
 */
bool worker_cache_run_task(WorkerCache *cache, const WorkerTask *task, Buffer *reply,
                           uint32_t *n_baskets, GError **error);

/*
 * Evicts the entries of deleted blob streams, and of jobs that have been idle for
 * JOB_IDLE_TIMEOUT_S.
 */
void worker_cache_expire(WorkerCache *cache);

/*
 * Records that the blob stream `stream_id` was deleted, and cancels the running task if the task
 * belongs to that job. Like worker_cache_stop(), may be called from any thread.
 */
void worker_cache_mark_deleted(WorkerCache *cache, BlobStreamId stream_id);
void worker_cache_stop(WorkerCache *cache);
