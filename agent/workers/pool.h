/* agent/workers/pool.h: an agent's blob streams and task queues at the broker. Thread-safe. */
#pragma once

#include "agent/workers/blob_store.h"

typedef struct Pool Pool;

/* Creates a pool, which connects on first use. `settings` must outlive the pool. */
[[nodiscard]] Pool *pool_new(const WorkerSettings *settings);

/* Frees `pool`, and deletes its streams and queues at the broker. */
void pool_free(Pool *pool);

const WorkerSettings *pool_get_settings(const Pool *pool);

/*
 * Creates a blob stream and returns its id, or zero on failure. The first call connects, and starts
 * deleting the streams of earlier runs.
 */
BlobStreamId pool_add_blob_stream(Pool *pool, const Budget *budget, GError **error);

/*
 * Notifies the workers and deletes the blob stream in the background. A `stream_id` of zero is
 * ignored.
 */
void pool_drop_blob_stream(Pool *pool, BlobStreamId stream_id);

/*
 * Returns the broker connection. This function and those declared after it require a previous
 * successful call to pool_add_blob_stream().
 */
const Broker *pool_get_broker(const Pool *pool);

/*
 * Sets the weights of the first `n_queues` queues in the affinity table, and the weights of all
 * others to zero.
 */
void pool_set_weights(Pool *pool, const uint32_t *weights, uint32_t n_queues);

/*
 * Ensures that the first `n_queues` queues exist at the broker. Pass `should_recreate` if the
 * broker has lost them.
 */
natsStatus pool_ensure_queues(Pool *pool, uint32_t n_queues, bool should_recreate);

/* Adds `delta`, which is 1 or -1, to the number of outstanding tasks in `queue`. */
void pool_adjust_backlog(Pool *pool, uint32_t queue, int delta);

/* Broadcasts the affinity table to the workers. */
void pool_broadcast_affinity(Pool *pool);

/* Returns the monotonic time of the last message from any worker. */
int64_t pool_get_last_message_us(const Pool *pool);
void pool_record_activity(Pool *pool);
