#include "agent/workers/worker_thread.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "agent/workers/affinity_table.h"
#include "agent/workers/queues.h"
#include "agent/workers/worker_cache.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"

/*
 * The heartbeat interval is well below the minimum task-timeout, and below the time after which a
 * queue is overdue.
 */
enum { HEARTBEAT_INTERVAL_MS = 200, IDLE_POLL_TIMEOUT_MS = 100 };

struct WorkerThread {
    uint32_t id;
    Broker *broker;
    WorkerCache *cache;
    Budget *message_budget; /* Budget for messages, whose size is bounded by the broker's limit. */
    Subscription affinity_subscription, deletion_subscription, task_subscription;
    pthread_t task_thread, heartbeat_thread;
    unsigned n_threads;
    _Atomic bool is_stopping, is_rejected;
    uint64_t last_job_id, n_tasks, task_bytes, reply_bytes;

    pthread_mutex_t lock;      /* Protects `task` and `queue`. */
    const BrokerMessage *task; /* The task that is being executed, or nullptr between tasks. */
    uint32_t queue;
};

static void send_heartbeat(const WorkerThread *worker, uint32_t queue, bool claims_queue)
{
    uint8_t bytes[3 * VARINT_MAX_BYTES];
    const uint8_t *end =
        varint_encode(varint_encode(varint_encode(bytes, worker->id), queue), claims_queue);
    g_autofree char *subject = broker_format_subject(worker->broker, TOPIC_HEARTBEAT);
    broker_send(worker->broker, subject, nullptr, bytes, (size_t)(end - bytes));
}

static void *run_heartbeat_thread(void *data)
{
    WorkerThread *worker = data;
    g_auto(BrokerMessage) deletion_message = {0};
    while (!worker->is_stopping) {
        if (subscription_receive(&worker->deletion_subscription, HEARTBEAT_INTERVAL_MS,
                                 &deletion_message))
            worker_cache_mark_deleted(worker->cache,
                                      byte_reader_read_varint(&deletion_message.body));
        pthread_mutex_lock(&worker->lock);
        if (worker->task != nullptr && broker_is_connected(worker->broker)) {
            queue_acknowledge_task(worker->broker, worker->task, TASK_IN_PROGRESS);
            send_heartbeat(worker, worker->queue, false);
        }
        pthread_mutex_unlock(&worker->lock);
    }
    return nullptr;
}

static void send_reply(WorkerThread *worker, const WorkerTask *task, ReplyHeader header,
                       const Buffer *reply)
{
    g_auto(Buffer) chunk = {.budget = worker->message_budget};
    header.size = reply->size;
    do {
        size_t size = MIN(header.size - header.offset, broker_get_chunk_bytes(worker->broker));
        chunk.size = 0;
        reply_header_pack(&header, &chunk);
        if (size > 0)
            buffer_append(&chunk, reply->data + header.offset, size);
        broker_send(worker->broker, task->reply_to, nullptr, chunk.data, chunk.size);
        worker->reply_bytes += chunk.size;
        header.offset += size;
    } while (header.offset < header.size);
}

static AckKind execute_task(WorkerThread *worker, const BrokerMessage *message)
{
    WorkerTask task;
    g_autoptr(GError) error = nullptr;
    if (!worker_task_unpack(message->body, &task, &error)) {
        log_warning("discarded a message: %s", error->message);
        return TASK_DONE;
    }
    if (task.job_stream_id != worker->last_job_id)
        log_info("processing job %016" PRIx64, worker->last_job_id = task.job_stream_id);
    g_auto(Buffer) reply = {0};
    ReplyHeader header = {.bucket_index = task.bucket_index, .attempt = g_random_int()};
    header.has_failed =
        !worker_cache_run_task(worker->cache, &task, &reply, &header.n_baskets, &error);
    if (g_error_matches(error, FEDMINE_ERROR, ERROR_CANCELLED))
        return worker->is_stopping ? TASK_REQUEUE : TASK_DONE;
    if (header.has_failed)
        log_warning("job %016" PRIx64 ": %s", task.job_stream_id, error->message);
    if (g_error_matches(error, FEDMINE_ERROR, ERROR_UNREACHABLE))
        return TASK_REQUEUE;
    /* The job has failed or ended, and may have left more tasks in the queues. */
    if (g_error_matches(error, FEDMINE_ERROR, ERROR_NOT_FOUND))
        worker_cache_mark_deleted(worker->cache, task.job_stream_id);
    if (header.has_failed) {
        reply = (Buffer){.budget = worker->message_budget};
        buffer_put_string(&reply, error_get_code_name(error));
        buffer_put_string(&reply, error->message);
    }
    send_reply(worker, &task, header, &reply);
    worker->n_tasks++;
    worker->task_bytes += byte_reader_get_remaining(&message->body);
    return TASK_DONE;
}

static void set_current_task(WorkerThread *worker, const BrokerMessage *task, uint32_t queue)
{
    MUTEX_LOCK_SCOPED(&worker->lock);
    worker->task = task;
    worker->queue = queue;
}

static void run_task_from_queue(WorkerThread *worker, uint32_t queue, QueueAffinity *entry)
{
    g_auto(BrokerMessage) task = {0};
    if (!queue_pull_task(worker->broker, queue, &worker->task_subscription, &task)) {
        entry->state = BACKLOG_IDLE;
        return;
    }
    if (entry->owner_id != worker->id)
        send_heartbeat(worker, queue, true);
    entry->owner_id = worker->id;
    set_current_task(worker, &task, queue);
    AckKind ack_kind = execute_task(worker, &task);
    set_current_task(worker, nullptr, queue);
    queue_acknowledge_task(worker->broker, &task, ack_kind);
}

static void *run_task_thread(void *data)
{
    WorkerThread *worker = data;
    g_autoptr(GArray) affinity_table = g_array_new(FALSE, FALSE, sizeof(QueueAffinity));
    uint32_t queue = worker->id;
    for (bool is_idle = true; !worker->is_stopping;) {
        g_auto(BrokerMessage) affinity_message = {0};
        bool has_update = subscription_receive(
            &worker->affinity_subscription, is_idle ? IDLE_POLL_TIMEOUT_MS : 0, &affinity_message);
        while (has_update &&
               subscription_receive(&worker->affinity_subscription, 0, &affinity_message))
            continue;
        if (has_update)
            affinity_table_unpack(affinity_message.body, affinity_table);
        worker_cache_expire(worker->cache);
        is_idle = !affinity_table_choose_queue(affinity_table, worker->id, &queue);
        if (!is_idle) {
            QueueAffinity *entry = &g_array_index(affinity_table, QueueAffinity, queue);
            run_task_from_queue(worker, queue, entry);
            queue += entry->state == BACKLOG_IDLE;
        } else if (broker_is_closed(worker->broker) && !worker->is_rejected) {
            worker->is_rejected = true;
            kill(getpid(), SIGTERM);
        }
    }
    return nullptr;
}

static bool start_threads(WorkerThread *worker, GError **error)
{
    worker->n_threads =
        pthread_create(&worker->heartbeat_thread, nullptr, run_heartbeat_thread, worker) == 0;
    worker->n_threads += worker->n_threads == 1 && pthread_create(&worker->task_thread, nullptr,
                                                                  run_task_thread, worker) == 0;
    return worker->n_threads == 2 || error_set(error, ERROR_BUSY, "cannot start a thread");
}

WorkerThread *worker_thread_start(const WorkerSettings *settings, size_t memory_limit_bytes,
                                  GError **error)
{
    WorkerThread *worker = g_new(WorkerThread, 1);
    *worker = (WorkerThread){g_random_int() | 1U << 31, broker_connect(settings, error),
                             .message_budget = budget_new(0, 0), .lock = PTHREAD_MUTEX_INITIALIZER};
    worker->cache = worker_cache_new(worker->broker, memory_limit_bytes);
    if (worker->broker != nullptr &&
        subscription_open(&worker->affinity_subscription, worker->broker, TOPIC_AFFINITY, error) &&
        subscription_open(&worker->deletion_subscription, worker->broker, TOPIC_DELETED, error) &&
        subscription_open(&worker->task_subscription, worker->broker, nullptr, error) &&
        start_threads(worker, error))
        return worker;
    worker_thread_free(worker);
    return nullptr;
}

bool worker_thread_stop(WorkerThread *worker)
{
    worker->is_stopping = true;
    worker_cache_stop(worker->cache);
    return !worker->is_rejected;
}

void worker_thread_free(WorkerThread *worker)
{
    worker_thread_stop(worker);
    if (worker->n_threads > 0)
        pthread_join(worker->heartbeat_thread, nullptr);
    if (worker->n_threads > 1) {
        pthread_join(worker->task_thread, nullptr);
        log_info("completed %" PRIu64 " tasks of %" PRIu64 " bytes, with replies of %" PRIu64
                 " bytes",
                 worker->n_tasks, worker->task_bytes, worker->reply_bytes);
    }
    subscription_clear(&worker->affinity_subscription);
    subscription_clear(&worker->deletion_subscription);
    subscription_clear(&worker->task_subscription);
    worker_cache_free(worker->cache);
    broker_free(worker->broker);
    budget_unref(worker->message_budget);
    g_free(worker);
}
