/*
 * agent/workers/affinity_table.h: records which queues have tasks, and which worker has each
 * queue's buckets in memory.
 *
 * The table is only a hint for cache locality. Any worker may take any task, so a stale table
 * affects only performance. There is no membership protocol: a worker is known only by the queues
 * that it last took tasks from. The agent broadcasts the table whenever it waits for tasks.
 */
#pragma once

#include "common/base/buffer.h"

typedef enum {
    BACKLOG_IDLE,
    BACKLOG_PENDING,
    BACKLOG_STALLED, /* The worker that owns the queue has exited or is processing other queues. */
} BacklogState;

typedef struct {
    uint32_t owner_id; /* Id of the worker that owns the queue, or zero for none. */
    uint32_t size_kib; /* Total size of the queue's buckets, in KiB. */
    BacklogState state;
} QueueAffinity;

/*
 * Serializes `table`, an array with one QueueAffinity per queue, into `out`. A malformed table is
 * unpacked as an empty table.
 */
void affinity_table_pack(const GArray *table, Buffer *out);
void affinity_table_unpack(ByteReader in, GArray *table);

/*
 * Sets `*queue` to the queue that `worker_id` should try next. In order of preference: a queue that
 * the worker owns, an unowned queue, a queue whose transfer balances the load, an overdue queue.
 * Returns false if no queue qualifies.
 */
bool affinity_table_choose_queue(const GArray *table, uint32_t worker_id, uint32_t *queue);
