#include "agent/workers/dispatch.h"

#include <inttypes.h>

#include "agent/workers/queues.h"
#include "agent/workers/retry.h"
#include "common/base/error.h"

enum { INITIAL_POLL_TIMEOUT_MS = 12, MAX_POLL_TIMEOUT_MS = 50, QUEUE_CHECK_INTERVAL_US = 500000 };

typedef struct {
    const PartitionedSnapshot *partitions;
    const Broker *broker;
    Budget *budget;
    WorkerTask task_template;
    ReplyHandler on_reply;
    void *context;
    Subscription subscription;
    bool *has_reply; /* For each bucket index, whether the bucket's reply has been received. */
    uint32_t n_pending_tasks, n_pending_acks;
    /* Incomplete multi-chunk replies, keyed by bucket index and attempt. */
    GHashTable *partial_replies;
    int64_t start_us, last_check_us;
    /* Monotonic time since which the broker has rejected every task, or zero. */
    int64_t rejected_since_us;
} TaskDispatcher;

static void send_task(TaskDispatcher *dispatcher, uint32_t bucket_index)
{
    g_auto(Buffer) task = {.budget = dispatcher->budget};
    dispatcher->task_template.bucket_index = bucket_index;
    dispatcher->task_template.bucket_key = dispatcher->partitions->bucket_keys[bucket_index];
    worker_task_pack(&dispatcher->task_template, &task);
    if (task.has_failed)
        return;
    queue_push_task(dispatcher->broker,
                    partitioned_snapshot_get_queue(dispatcher->partitions, bucket_index), &task,
                    &dispatcher->subscription);
    dispatcher->n_pending_acks++;
}

static void complete_task(TaskDispatcher *dispatcher, uint32_t bucket_index)
{
    dispatcher->has_reply[bucket_index] = true;
    dispatcher->n_pending_tasks--;
    pool_adjust_backlog(dispatcher->partitions->pool,
                        partitioned_snapshot_get_queue(dispatcher->partitions, bucket_index), -1);
}

/*
 * Handles a task that the broker rejected. Cancels the job if rejections persist; until then,
 * requeue_lost_tasks() resends the rejected tasks.
 */
static void handle_rejection(TaskDispatcher *dispatcher, const char *json)
{
    int64_t now_us = g_get_monotonic_time();
    if (dispatcher->rejected_since_us == 0)
        dispatcher->rejected_since_us = now_us;
    else if (now_us - dispatcher->rejected_since_us >= RETRY_GRACE_US)
        budget_stop(dispatcher->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_BUSY, "the NATS broker %s rejected a task: %s",
                                dispatcher->broker->settings->url, json));
}

/*
 * Broadcasts the affinity table after the last acknowledgement: a worker notified earlier could
 * find its queue still empty.
 */
static void handle_publish_ack(TaskDispatcher *dispatcher, ByteReader ack)
{
    g_autofree char *json = g_strndup((const char *)ack.cursor, byte_reader_get_remaining(&ack));
    if (json != nullptr && strstr(json, "\"error\"") != nullptr) {
        handle_rejection(dispatcher, json);
        return;
    }
    dispatcher->rejected_since_us = 0;
    if (dispatcher->n_pending_acks > 0 && --dispatcher->n_pending_acks == 0)
        pool_broadcast_affinity(dispatcher->partitions->pool);
}

static void handle_reply(TaskDispatcher *dispatcher, const ReplyHeader *header, ByteReader reply)
{
    complete_task(dispatcher, header->bucket_index);
    if (header->has_failed) {
        ErrorCode code = error_code_from_name(byte_reader_read_string(&reply));
        budget_stop(dispatcher->budget,
                    g_error_new_literal(FEDMINE_ERROR, code == ERROR_NOT_FOUND ? ERROR_IO : code,
                                        byte_reader_read_string(&reply)));
        return;
    }
    dispatcher->on_reply(dispatcher->context, header->n_baskets, &reply);
    GError *error = nullptr;
    if (!byte_reader_check_complete(&reply, &error, ERROR_PROTOCOL, "reply from a worker"))
        budget_stop(dispatcher->budget, error);
}

static void partial_reply_free(void *buffer)
{
    buffer_clear(buffer);
    g_free(buffer);
}

/*
 * Processes one reply chunk. Chunks that follow a lost chunk, and duplicate replies, are dropped.
 */
static void handle_chunk(TaskDispatcher *dispatcher, ByteReader chunk)
{
    ReplyHeader header = reply_header_unpack(&chunk);
    if (chunk.has_failed || header.bucket_index >= dispatcher->partitions->n_buckets)
        return;
    pool_record_activity(dispatcher->partitions->pool);
    uint64_t key = (uint64_t)header.bucket_index << 32 | header.attempt;
    if (dispatcher->has_reply[header.bucket_index]) {
        g_hash_table_remove(dispatcher->partial_replies, &key);
        return;
    }
    if (header.offset == 0 && byte_reader_get_remaining(&chunk) == header.size) {
        handle_reply(dispatcher, &header, chunk);
        return;
    }
    if (header.offset == 0)
        g_hash_table_insert(dispatcher->partial_replies, g_memdup2(&key, sizeof key),
                            g_memdup2(&(Buffer){.budget = dispatcher->budget}, sizeof(Buffer)));
    Buffer *reply = g_hash_table_lookup(dispatcher->partial_replies, &key);
    if (reply == nullptr || reply->size != header.offset)
        return;
    buffer_append(reply, chunk.cursor, byte_reader_get_remaining(&chunk));
    if (reply->size != header.size)
        return;
    handle_reply(dispatcher, &header, byte_reader_from_bytes(reply->data, reply->size));
    g_hash_table_remove(dispatcher->partial_replies, &key);
}

/*
 * Resends the tasks that have no reply and whose queue is empty. The broker redelivers the task of
 * an unresponsive worker, but a broker restart empties the queues, and a reply may be lost after
 * its task is acknowledged.
 */
static void requeue_lost_tasks(TaskDispatcher *dispatcher)
{
    const PartitionedSnapshot *partitions = dispatcher->partitions;
    for (uint32_t queue = 0; queue < partitions->n_queues; queue++) {
        bool has_pending_tasks = false;
        for (uint32_t bucket_index = queue; bucket_index < partitions->n_buckets;
             bucket_index += partitions->n_queues)
            has_pending_tasks |= !dispatcher->has_reply[bucket_index];
        QueueState state =
            has_pending_tasks ? queue_get_state(dispatcher->broker, queue) : QUEUE_BUSY;
        if (state == QUEUE_UNKNOWN ||
            (state == QUEUE_MISSING &&
             pool_ensure_queues(partitions->pool, partitions->n_queues, true) != NATS_OK))
            return;
        for (uint32_t bucket_index = queue;
             state != QUEUE_BUSY && bucket_index < partitions->n_buckets;
             bucket_index += partitions->n_queues) {
            if (!dispatcher->has_reply[bucket_index])
                send_task(dispatcher, bucket_index);
        }
    }
}

static void fail_with_timeout(const TaskDispatcher *dispatcher)
{
    const WorkerSettings *settings = dispatcher->broker->settings;
    g_autofree char *cause =
        broker_is_connected(dispatcher->broker)
            ? g_strdup_printf("no worker of pool %s has responded", settings->pool)
            : g_strdup_printf("the NATS broker %s has been unreachable", settings->url);
    budget_stop(
        dispatcher->budget,
        g_error_new(
            FEDMINE_ERROR, ERROR_UNREACHABLE,
            "%s for %" PRIu64
            " s (worker-timeout); check that the broker and `fedmine-agent worker` are running",
            cause, settings->worker_timeout_s));
}

static void handle_idle_timeout(TaskDispatcher *dispatcher)
{
    Pool *pool = dispatcher->partitions->pool;
    int64_t now_us = g_get_monotonic_time();
    int64_t idle_s =
        (now_us - MAX(dispatcher->start_us, pool_get_last_message_us(pool))) / G_USEC_PER_SEC;
    if (idle_s >= (int64_t)dispatcher->broker->settings->worker_timeout_s) {
        fail_with_timeout(dispatcher);
        return;
    }
    if (now_us - dispatcher->last_check_us >= QUEUE_CHECK_INTERVAL_US) {
        requeue_lost_tasks(dispatcher);
        dispatcher->last_check_us = g_get_monotonic_time();
    }
    pool_broadcast_affinity(pool);
}

static void collect_replies(TaskDispatcher *dispatcher)
{
    g_auto(BrokerMessage) message = {0};
    int64_t timeout_ms = INITIAL_POLL_TIMEOUT_MS;
    dispatcher->start_us = dispatcher->last_check_us = g_get_monotonic_time();
    while (dispatcher->n_pending_tasks > 0 && !budget_is_stopped(dispatcher->budget)) {
        if (!subscription_receive(&dispatcher->subscription, timeout_ms, &message)) {
            handle_idle_timeout(dispatcher);
            timeout_ms = MIN(2 * timeout_ms, MAX_POLL_TIMEOUT_MS);
        } else if (reply_is_publish_ack(message.body)) {
            handle_publish_ack(dispatcher, message.body);
        } else {
            handle_chunk(dispatcher, message.body);
        }
    }
}

static bool prepare_queues(const TaskDispatcher *dispatcher, GError **error)
{
    Retry retry = {dispatcher->broker, .budget = dispatcher->budget};
    while (retry_should_attempt(&retry))
        retry.status = pool_ensure_queues(dispatcher->partitions->pool,
                                          dispatcher->partitions->n_queues, false);
    return retry.status == NATS_OK ||
           broker_set_error(dispatcher->broker, retry.status, "create the queues", error);
}

bool dispatch_run_tasks(const PartitionedSnapshot *partitions, WorkerTask task_template,
                        ReplyHandler on_reply, void *context, Budget *budget)
{
    g_autofree bool *has_reply = g_new0(bool, partitions->n_buckets);
    g_autoptr(GHashTable) partial_replies =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, partial_reply_free);
    TaskDispatcher dispatcher = {partitions,
                                 pool_get_broker(partitions->pool),
                                 budget,
                                 task_template,
                                 on_reply,
                                 context,
                                 .has_reply = has_reply,
                                 .n_pending_tasks = partitions->n_buckets,
                                 .partial_replies = partial_replies};
    GError *error = nullptr;
    if (!prepare_queues(&dispatcher, &error) ||
        !subscription_open(&dispatcher.subscription, dispatcher.broker, nullptr, &error))
        budget_stop(budget, error);
    dispatcher.task_template.reply_to = dispatcher.subscription.subject;
    pool_set_weights(partitions->pool, partitions->queue_sizes_kib, partitions->n_queues);
    for (uint32_t bucket_index = 0; bucket_index < partitions->n_buckets; bucket_index++) {
        pool_adjust_backlog(partitions->pool,
                            partitioned_snapshot_get_queue(partitions, bucket_index), 1);
        if (!budget_is_stopped(budget))
            send_task(&dispatcher, bucket_index);
    }
    collect_replies(&dispatcher);
    for (uint32_t bucket_index = 0; bucket_index < partitions->n_buckets; bucket_index++) {
        if (!has_reply[bucket_index])
            complete_task(&dispatcher, bucket_index);
    }
    subscription_clear(&dispatcher.subscription);
    return !budget_is_stopped(budget);
}
