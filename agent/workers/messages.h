/*
 * agent/workers/messages.h: the messages between an agent and its workers, in the encoding of
 * buffer.h.
 *
 * TOPIC_AFFINITY carries the agent's affinity table. TOPIC_HEARTBEAT carries a worker's id, a queue
 * and whether the worker claims that queue; it is sent when the worker takes a task from a new
 * queue, and periodically while it runs a task. TOPIC_DELETED carries the id of a deleted blob
 * stream, whose job or buckets the workers may evict.
 */
#pragma once

#include "common/base/buffer.h"

#define TOPIC_AFFINITY "bell"
#define TOPIC_HEARTBEAT "work"
#define TOPIC_DELETED "gone"

/*
 * Maximum number of setup steps per task. Setup steps set the hierarchy level, the edge kinds, the
 * start of a search, a graph label, or that label's arcs.
 */
enum { TASK_MAX_SETUP_STEPS = 8 };

/* A task: one step for one bucket. */
typedef struct {
    const char *reply_to;
    /* Ids of the blob streams that hold the buckets and the steps. */
    uint64_t dataset_stream_id, job_stream_id;
    uint32_t bucket_key;   /* The bucket's key in the blob stream `dataset_stream_id`. */
    uint32_t bucket_index; /* The bucket's index in the partitioned snapshot. */
    bool has_time_range;
    int64_t from_us, before_us;
    /* Serial numbers of the setup steps, in ascending order. */
    uint32_t setup_serials[TASK_MAX_SETUP_STEPS];
    uint32_t n_setup_steps;
    uint64_t step_key; /* Key of the step to execute, which may be the last setup step. */
    ByteReader step;   /* An inline copy of the step, if it is small. */
} WorkerTask;

/*
 * Returns the key of the step that opens `batch` after the setup step `setup_serial`. If `batch` is
 * zero, returns the key of the setup step itself.
 */
static inline uint64_t make_step_key(uint32_t setup_serial, uint32_t batch)
{
    return (uint64_t)setup_serial << 32 | batch;
}

static inline uint32_t worker_task_get_last_setup(const WorkerTask *task)
{
    return task->n_setup_steps > 0 ? task->setup_serials[task->n_setup_steps - 1] : 0;
}

void worker_task_pack(const WorkerTask *task, Buffer *out);

/* Decodes a task. `task` borrows from the message in `in`. Fails with ERROR_PROTOCOL. */
bool worker_task_unpack(ByteReader in, WorkerTask *task, GError **error);

/*
 * The header of each reply chunk. The body of a failed task's reply is an error code and message.
 */
typedef struct {
    bool has_failed;
    uint32_t bucket_index, attempt;
    uint32_t n_baskets; /* Number of baskets in the bucket that are within the job's time range. */
    uint64_t offset, size;
} ReplyHeader;

void reply_header_pack(const ReplyHeader *header, Buffer *out);
ReplyHeader reply_header_unpack(ByteReader *in);

/*
 * Returns whether `in` is the broker's publish acknowledgement, which arrives on the same
 * subscription as the replies.
 */
static inline bool reply_is_publish_ack(ByteReader in)
{
    return byte_reader_get_remaining(&in) == 0 || *in.cursor == '{';
}
