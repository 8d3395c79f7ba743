/* agent/workers/worker_thread.h: one thread of a worker, with its own connection and memory. */
#pragma once

#include "common/daemon/worker_settings.h"

typedef struct WorkerThread WorkerThread;

/*
 * Connects and processes tasks until the thread is freed. Raises SIGTERM if the broker permanently
 * rejects the connection.
 */
WorkerThread *worker_thread_start(const WorkerSettings *settings, size_t memory_limit_bytes,
                                  GError **error);

/*
 * Stops the thread and requeues its current task. Returns false if the broker rejected the thread's
 * connection.
 */
bool worker_thread_stop(WorkerThread *worker);

/* Waits for the thread to stop, logs its task statistics, and frees it. */
void worker_thread_free(WorkerThread *worker);
