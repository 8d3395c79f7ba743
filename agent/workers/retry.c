#include "agent/workers/retry.h"

#include "common/base/timed_wait.h"

/*
 * Returns whether `status` indicates a lost connection. I/O errors are included, because a write
 * can fail before the library detects the disconnect.
 */
static bool is_connection_error(natsStatus status)
{
    return status == NATS_TIMEOUT || status == NATS_IO_ERROR || status == NATS_SSL_ERROR ||
           status == NATS_CONNECTION_DISCONNECTED;
}

static bool sleep_before_retry(Retry *retry)
{
    int64_t now_us = g_get_monotonic_time();
    if (is_connection_error(retry->status))
        retry->last_unreachable_us = now_us;
    uint64_t elapsed_s = (now_us - retry->start_us) / G_USEC_PER_SEC;
    if (now_us - retry->last_unreachable_us >= RETRY_GRACE_US || budget_is_stopped(retry->budget) ||
        elapsed_s >= retry->broker->settings->worker_timeout_s)
        return false;
    g_usleep(STOP_POLL_INTERVAL_US);
    return true;
}

bool retry_should_attempt(Retry *retry)
{
    if (retry->start_us == 0)
        retry->start_us = retry->last_unreachable_us = g_get_monotonic_time();
    else if (retry->status == NATS_OK || !sleep_before_retry(retry))
        return false;
    /* Wait for the reconnection, because a request to a disconnected broker would time out. */
    while (!broker_is_connected(retry->broker)) {
        retry->status = NATS_CONNECTION_DISCONNECTED;
        if (!sleep_before_retry(retry))
            return false;
    }
    return true;
}
