/* common/base/timed_wait.h: waiting on a condition variable with a timeout. */
#pragma once

#include <glib.h>
#include <pthread.h>

/*
 * The interval at which waiting threads poll for cancellation, because cancelling a budget signals
 * no condition variable.
 */
enum { STOP_POLL_INTERVAL_US = 50000 };

static inline void timed_wait_on_condition(pthread_cond_t *condition, pthread_mutex_t *lock,
                                           int64_t timeout_us)
{
    int64_t deadline_us = g_get_monotonic_time() + timeout_us;
    struct timespec deadline = {deadline_us / G_USEC_PER_SEC, deadline_us % G_USEC_PER_SEC * 1000};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
}
