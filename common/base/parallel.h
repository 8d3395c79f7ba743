/* common/base/parallel.h: fork-join parallelism. */
#pragma once

#include <stddef.h>

enum { PARALLEL_MAX_THREADS = 256 };

typedef void (*ParallelTask)(void *context, size_t index, unsigned worker_index);

/*
 * Returns `requested_count`, or the number of processors available to this process if
 * `requested_count` is zero.
 */
unsigned parallel_get_thread_count(unsigned requested_count);

/*
 * Runs task(context, index, worker_index) for each index below `n_tasks`, and returns when all
 * tasks have finished. Indexes are assigned in ascending order to at most `n_threads` workers, of
 * which the caller is worker 0. If thread creation fails, the remaining workers run all tasks.
 */
void parallel_for(unsigned n_threads, size_t n_tasks, ParallelTask task, void *context);
