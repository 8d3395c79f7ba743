/*
 * common/base/background_thread.h: a background thread that alternates between running a task and
 * sleeping until it is stopped.
 */
#pragma once

#include <pthread.h>

#include "common/base/budget.h"

/* State of a background thread. Must be zero-initialized. All fields are private. */
typedef struct {
    pthread_t thread;
    bool is_started;
    pthread_mutex_t lock; /* Protects all following fields. */
    pthread_cond_t state_condition;
    Budget *budget;
    bool is_wakeup_pending, is_stopping;
} BackgroundThread;

/* Starts the thread. Returns zero, or the error number of pthread_create(). */
int background_thread_start(BackgroundThread *thread, void *(*run)(void *), void *context);

/* Cancels the running job and joins the thread, if it was started. */
void background_thread_stop(BackgroundThread *thread);

/*
 * Makes background_thread_sleep() return immediately until the thread calls
 * background_thread_consume_wakeup().
 */
void background_thread_wake(BackgroundThread *thread);

/* Only the background thread itself may call the following functions. */

/* Sleeps for at most `timeout_us`. Returns false if the thread must stop. */
bool background_thread_sleep(BackgroundThread *thread, int64_t timeout_us);

/* Returns whether a wakeup is pending, and clears the pending flag. */
bool background_thread_consume_wakeup(BackgroundThread *thread);

/*
 * Takes ownership of the next job's `budget`, so that background_thread_stop() can cancel the job.
 * Returns `budget`, which is valid until the next call.
 */
Budget *background_thread_set_budget(BackgroundThread *thread, Budget *budget);
