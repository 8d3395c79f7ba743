#include "agent/workers/pool.h"

#include "agent/workers/affinity_table.h"
#include "agent/workers/messages.h"
#include "agent/workers/queues.h"
#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"

enum {
    STALL_THRESHOLD_US = 500000,
    HEARTBEAT_POLL_TIMEOUT_MS = 100,
    CLEANUP_RETRY_INTERVAL_US = 1000000
};

typedef struct {
    int n_pending_tasks;
    /*
     * Monotonic time at which a worker was last active on the queue, or at which the idle queue
     * received a task.
     */
    int64_t last_activity_us;
} Backlog;

struct Pool {
    const WorkerSettings *settings;
    Budget *budget;
    _Atomic int64_t last_message_us;
    _Atomic bool is_closing;

    /* The mutex that serializes broker setup. It is held during blocking broker calls. */
    pthread_mutex_t setup_lock;
    Broker *broker;
    Subscription heartbeat_subscription;
    pthread_t listener_thread, cleanup_thread;
    unsigned n_threads;
    uint32_t n_created_queues; /* Number of queues that have been created at the broker. */

    pthread_mutex_t lock; /* Protects all fields below. */
    pthread_cond_t changed_condition;
    GHashTable *active_streams; /* The set of blob stream ids that are in use. */
    bool needs_cleanup;
    GArray *affinity_table, *backlogs;
};

Pool *pool_new(const WorkerSettings *settings)
{
    Pool *pool = g_new(Pool, 1);
    *pool = (Pool){settings,
                   budget_new(0, 0),
                   .setup_lock = PTHREAD_MUTEX_INITIALIZER,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed_condition = PTHREAD_COND_INITIALIZER,
                   .active_streams =
                       g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr),
                   .needs_cleanup = true,
                   .affinity_table = g_array_new(FALSE, TRUE, sizeof(QueueAffinity)),
                   .backlogs = g_array_new(FALSE, TRUE, sizeof(Backlog))};
    return pool;
}

static void broadcast_deletion(const Pool *pool, BlobStreamId stream_id)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    g_autofree char *subject = broker_format_subject(pool->broker, TOPIC_DELETED);
    broker_send(pool->broker, subject, nullptr, bytes,
                (size_t)(varint_encode(bytes, stream_id) - bytes));
}

/*
 * Returns whether the stream is in use, and otherwise broadcasts its deletion: workers may still
 * cache the buckets of an agent that crashed.
 */
static bool check_stream_in_use(void *context, BlobStreamId stream_id)
{
    Pool *pool = context;
    pthread_mutex_lock(&pool->lock);
    bool is_used = g_hash_table_contains(pool->active_streams, &stream_id);
    pthread_mutex_unlock(&pool->lock);
    if (!is_used)
        broadcast_deletion(pool, stream_id);
    return is_used;
}

void pool_free(Pool *pool)
{
    if (pool == nullptr)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_signal(&pool->changed_condition);
    pthread_mutex_unlock(&pool->lock);
    if (pool->n_threads > 0)
        pthread_join(pool->listener_thread, nullptr);
    if (pool->n_threads > 1)
        pthread_join(pool->cleanup_thread, nullptr);
    if (pool->broker != nullptr &&
        blob_store_delete_unused(pool->broker, check_stream_in_use, pool))
        queues_delete(pool->broker);
    subscription_clear(&pool->heartbeat_subscription);
    broker_free(pool->broker);
    g_hash_table_unref(pool->active_streams);
    g_array_unref(pool->affinity_table);
    g_array_unref(pool->backlogs);
    budget_unref(pool->budget);
    g_free(pool);
}

const WorkerSettings *pool_get_settings(const Pool *pool)
{
    return pool->settings;
}

const Broker *pool_get_broker(const Pool *pool)
{
    return pool->broker;
}

int64_t pool_get_last_message_us(const Pool *pool)
{
    return pool->last_message_us;
}

void pool_record_activity(Pool *pool)
{
    pool->last_message_us = g_get_monotonic_time();
}

static void handle_heartbeat(Pool *pool, ByteReader *heartbeat)
{
    uint32_t worker_id = byte_reader_read_bounded(heartbeat, UINT32_MAX);
    uint32_t queue = byte_reader_read_bounded(heartbeat, UINT32_MAX);
    bool claims_queue = byte_reader_read_bounded(heartbeat, 1);
    MUTEX_LOCK_SCOPED(&pool->lock);
    bool is_valid = !heartbeat->has_failed && queue < pool->affinity_table->len;
    if (is_valid) {
        pool_record_activity(pool);
        g_array_index(pool->backlogs, Backlog, queue).last_activity_us = pool->last_message_us;
    }
    if (is_valid && claims_queue)
        g_array_index(pool->affinity_table, QueueAffinity, queue).owner_id = worker_id;
}

static void *run_listener_thread(void *data)
{
    Pool *pool = data;
    g_auto(BrokerMessage) heartbeat = {0};
    while (!pool->is_closing) {
        if (!subscription_receive(&pool->heartbeat_subscription, HEARTBEAT_POLL_TIMEOUT_MS,
                                  &heartbeat))
            continue;
        do
            handle_heartbeat(pool, &heartbeat.body);
        while (subscription_receive(&pool->heartbeat_subscription, 0, &heartbeat));
        pool_broadcast_affinity(pool);
    }
    return nullptr;
}

static void *run_cleanup_thread(void *data)
{
    Pool *pool = data;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing) {
        if (!pool->needs_cleanup) {
            pthread_cond_wait(&pool->changed_condition, &pool->lock);
            continue;
        }
        pool->needs_cleanup = false;
        pthread_mutex_unlock(&pool->lock);
        bool is_complete = blob_store_delete_unused(pool->broker, check_stream_in_use, pool);
        pthread_mutex_lock(&pool->lock);
        pool->needs_cleanup |= !is_complete;
        if (!is_complete && !pool->is_closing)
            timed_wait_on_condition(&pool->changed_condition, &pool->lock,
                                    CLEANUP_RETRY_INTERVAL_US);
    }
    pthread_mutex_unlock(&pool->lock);
    return nullptr;
}

/*
 * Connects and starts the threads, resuming where an earlier call failed. The caller must hold
 * `setup_lock`.
 */
static bool ensure_connected(Pool *pool, GError **error)
{
    if (pool->broker == nullptr &&
        (pool->broker = broker_connect(pool->settings, error)) == nullptr)
        return false;
    if (pool->heartbeat_subscription.handle == nullptr &&
        !subscription_open(&pool->heartbeat_subscription, pool->broker, TOPIC_HEARTBEAT, error)) {
        subscription_clear(&pool->heartbeat_subscription);
        return false;
    }
    if (pool->n_threads == 0)
        pool->n_threads +=
            pthread_create(&pool->listener_thread, nullptr, run_listener_thread, pool) == 0;
    if (pool->n_threads == 1)
        pool->n_threads +=
            pthread_create(&pool->cleanup_thread, nullptr, run_cleanup_thread, pool) == 0;
    if (broker_is_closed(pool->broker))
        return error_set(error, ERROR_UNREACHABLE,
                         "the NATS broker %s has closed the connection; check the agent's "
                         "credentials and restart it",
                         pool->settings->url);
    return pool->n_threads == 2 || error_set(error, ERROR_BUSY, "cannot start a thread");
}

BlobStreamId pool_add_blob_stream(Pool *pool, const Budget *budget, GError **error)
{
    pthread_mutex_lock(&pool->setup_lock);
    bool is_connected = ensure_connected(pool, error);
    pthread_mutex_unlock(&pool->setup_lock);
    if (!is_connected)
        return 0;
    BlobStreamId stream_id = (BlobStreamId)g_random_int() << 32 | g_random_int() | 1;
    pthread_mutex_lock(&pool->lock);
    g_hash_table_add(pool->active_streams, g_memdup2(&stream_id, sizeof stream_id));
    pthread_mutex_unlock(&pool->lock);
    if (blob_store_create_stream(pool->broker, stream_id, budget, error))
        return stream_id;
    pool_drop_blob_stream(pool, stream_id);
    return 0;
}

void pool_drop_blob_stream(Pool *pool, BlobStreamId stream_id)
{
    if (stream_id == 0)
        return;
    broadcast_deletion(pool, stream_id);
    pthread_mutex_lock(&pool->lock);
    g_hash_table_remove(pool->active_streams, &stream_id);
    pool->needs_cleanup = true;
    pthread_cond_signal(&pool->changed_condition);
    pthread_mutex_unlock(&pool->lock);
}

void pool_set_weights(Pool *pool, const uint32_t *weights, uint32_t n_queues)
{
    MUTEX_LOCK_SCOPED(&pool->lock);
    g_array_set_size(pool->affinity_table, MAX(pool->affinity_table->len, n_queues));
    g_array_set_size(pool->backlogs, pool->affinity_table->len);
    for (guint queue = 0; queue < pool->affinity_table->len; queue++)
        g_array_index(pool->affinity_table, QueueAffinity, queue).size_kib =
            queue < n_queues ? weights[queue] : 0;
}

natsStatus pool_ensure_queues(Pool *pool, uint32_t n_queues, bool should_recreate)
{
    MUTEX_LOCK_SCOPED(&pool->setup_lock);
    pool->n_created_queues = should_recreate ? 0 : pool->n_created_queues;
    natsStatus status = pool->n_created_queues < n_queues
                            ? queues_create(pool->broker, pool->n_created_queues, n_queues)
                            : NATS_OK;
    if (status == NATS_OK)
        pool->n_created_queues = MAX(pool->n_created_queues, n_queues);
    return status;
}

void pool_adjust_backlog(Pool *pool, uint32_t queue, int delta)
{
    MUTEX_LOCK_SCOPED(&pool->lock);
    Backlog *backlog = &g_array_index(pool->backlogs, Backlog, queue);
    if (backlog->n_pending_tasks == 0 || delta < 0)
        backlog->last_activity_us = g_get_monotonic_time();
    backlog->n_pending_tasks += delta;
}

void pool_broadcast_affinity(Pool *pool)
{
    g_auto(Buffer) packed_table = {.budget = pool->budget};
    int64_t stall_cutoff_us = g_get_monotonic_time() - STALL_THRESHOLD_US;
    pthread_mutex_lock(&pool->lock);
    for (guint queue = 0; queue < pool->affinity_table->len; queue++) {
        const Backlog *backlog = &g_array_index(pool->backlogs, Backlog, queue);
        g_array_index(pool->affinity_table, QueueAffinity, queue).state =
            backlog->n_pending_tasks == 0                 ? BACKLOG_IDLE
            : backlog->last_activity_us < stall_cutoff_us ? BACKLOG_STALLED
                                                          : BACKLOG_PENDING;
    }
    affinity_table_pack(pool->affinity_table, &packed_table);
    pthread_mutex_unlock(&pool->lock);
    g_autofree char *subject = broker_format_subject(pool->broker, TOPIC_AFFINITY);
    if (broker_is_connected(pool->broker))
        broker_send(pool->broker, subject, nullptr, packed_table.data, packed_table.size);
}
