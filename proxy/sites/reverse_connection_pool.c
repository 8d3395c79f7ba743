#include "proxy/sites/reverse_connection_pool.h"

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"

enum {
    MAX_IDLE_CONNECTIONS = 256,
    /*
     * The connection timeouts for an agent that has just started and for an agent that is
     * restarting.
     */
    MIN_WAIT_US = 200000,
    RESTART_WAIT_US = 1000000,
};

struct ReverseConnectionPool {
    int64_t timeout_us;
    pthread_mutex_t lock;
    pthread_cond_t state_condition;
    GQueue connections[2]; /* The default and the reserved connections, newest first. */
    /* The deadline by which the site is expected to open a connection. */
    int64_t connect_deadline_us;
    bool is_closed;
};

ReverseConnectionPool *reverse_connection_pool_new(uint64_t timeout_s)
{
    int64_t timeout_us = (int64_t)timeout_s * G_USEC_PER_SEC;
    ReverseConnectionPool *pool = g_new(ReverseConnectionPool, 1);
    *pool = (ReverseConnectionPool){timeout_us, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                    .connect_deadline_us = g_get_monotonic_time() + timeout_us};
    return pool;
}

void reverse_connection_pool_free(ReverseConnectionPool *pool)
{
    if (pool != nullptr)
        reverse_connection_pool_close(pool);
    g_free(pool);
}

void reverse_connection_pool_put(ReverseConnectionPool *pool, bool is_reserved,
                                 SocketStream *connection)
{
    MUTEX_LOCK_SCOPED(&pool->lock);
    GQueue *connections = &pool->connections[is_reserved];
    g_queue_push_head(connections, connection);
    while (connections->length > 0 &&
           (pool->is_closed || connections->length > MAX_IDLE_CONNECTIONS ||
            !socket_stream_is_idle(connections->tail->data)))
        socket_stream_free(g_queue_pop_tail(connections));
    pthread_cond_broadcast(&pool->state_condition);
}

/* Discards closed connections, newest first, and returns whether an open one remains. */
static bool has_open_connection(ReverseConnectionPool *pool, bool is_reserved)
{
    GQueue *connections = &pool->connections[is_reserved];
    while (connections->length > 0 && !socket_stream_is_idle(connections->head->data)) {
        socket_stream_free(g_queue_pop_head(connections));
        pool->connect_deadline_us = g_get_monotonic_time() + RESTART_WAIT_US;
    }
    return connections->length > 0;
}

static bool wait_for_connection(ReverseConnectionPool *pool, bool is_reserved,
                                const WaitOptions *wait_options, GError **error)
{
    int64_t start_us = g_get_monotonic_time();
    int64_t max_deadline_us = start_us + (int64_t)wait_options->timeout_s * G_USEC_PER_SEC;
    while (!has_open_connection(pool, is_reserved)) {
        int64_t deadline_us =
            has_open_connection(pool, !is_reserved)
                ? max_deadline_us
                : CLAMP(pool->connect_deadline_us, start_us + MIN_WAIT_US, max_deadline_us);
        if (!wait_options_check(wait_options, error))
            return false;
        if (pool->is_closed || g_get_monotonic_time() >= deadline_us)
            return error_set(
                error, ERROR_UNREACHABLE,
                "the agent is not connected; check that it is running, and check its log");
        timed_wait_on_condition(&pool->state_condition, &pool->lock, STOP_POLL_INTERVAL_US);
    }
    return true;
}

SocketStream *reverse_connection_pool_acquire(ReverseConnectionPool *pool, bool is_reserved,
                                              const WaitOptions *wait_options)
{
    GError *failure = nullptr;
    pthread_mutex_lock(&pool->lock);
    SocketStream *connection = wait_for_connection(pool, is_reserved, wait_options, &failure)
                                   ? g_queue_pop_head(&pool->connections[is_reserved])
                                   : nullptr;
    if (connection != nullptr)
        pool->connect_deadline_us = g_get_monotonic_time() + pool->timeout_us;
    pthread_mutex_unlock(&pool->lock);
    return connection != nullptr ? connection : socket_stream_new_failed(failure);
}

void reverse_connection_pool_on_close(ReverseConnectionPool *pool)
{
    MUTEX_LOCK_SCOPED(&pool->lock);
    pool->connect_deadline_us = g_get_monotonic_time() + RESTART_WAIT_US;
}

bool reverse_connection_pool_has_idle(ReverseConnectionPool *pool)
{
    MUTEX_LOCK_SCOPED(&pool->lock);
    return has_open_connection(pool, false) || has_open_connection(pool, true);
}

void reverse_connection_pool_close(ReverseConnectionPool *pool)
{
    MUTEX_LOCK_SCOPED(&pool->lock);
    pool->is_closed = true;
    for (size_t i = 0; i < G_N_ELEMENTS(pool->connections); i++)
        g_queue_clear_full(&pool->connections[i], (GDestroyNotify)socket_stream_free);
    pthread_cond_broadcast(&pool->state_condition);
}
