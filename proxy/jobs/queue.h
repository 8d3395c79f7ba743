/*
 * proxy/jobs/queue.h: queue of submitted jobs, which run on worker threads and persist across proxy
 * restarts.
 *
 * Thread-safe. Jobs are returned as copies. Another user's job is reported as not found.
 */
#pragma once

#include "common/storage/page_index.h"
#include "proxy/jobs/job.h"
#include "proxy/jobs/queue_limits.h"
#include "proxy/query/runner.h"

typedef struct Queue Queue;

/*
 * Opens the queue in `directory`. No job runs and nothing is written before queue_start().
 * `knowledge` is the knowledge base to which `runner` saves results.
 */
[[nodiscard]] Queue *queue_open(const char *directory, Runner *runner, KnowledgeStore *knowledge,
                                const QueueLimits *limits, GError **error);
bool queue_start(Queue *queue, GError **error);

/* Stops starting jobs. Running jobs continue, and queued jobs start after the proxy restarts. */
void queue_pause(Queue *queue);

/* Stops starting jobs and interrupts the running ones, which run again after the proxy restarts. */
void queue_close(Queue *queue);
void queue_free(Queue *queue);

/*
 * Submits a job, and persists it before returning. `dataset` is the dataset's name in the site
 * registry.
 */
Job *queue_submit(Queue *queue, const char *user, const char *dataset, const Query *query,
                  int priority, GError **error);

/* Fails with ERROR_BUSY if max-queued jobs are already waiting. */
bool queue_check_capacity(Queue *queue, GError **error);

/*
 * Queues a copy of `task`, a job with `run_task` set and no dataset. A task is scheduled and listed
 * like other jobs, but runs once and is then removed; the caller must record its outcome.
 */
void queue_add_task(Queue *queue, const Job *task);

/* Removes the task `id` if it is still waiting. Returns whether it was removed. */
bool queue_remove_task(Queue *queue, const char *id);

/* Hides the task `id` from the job list before it reports its completion. */
void queue_hide_task(Queue *queue, const char *id);

/*
 * Blocks until the job `id` ends, `wait_s` seconds elapse or `budget` is cancelled, and then
 * returns a copy of the job.
 */
Job *queue_wait_for_job(Queue *queue, const char *user, const char *id, int wait_s,
                        const Budget *budget, GError **error);

/* Returns the jobs of `user`, oldest first. `dataset` is an optional filter. */
GPtrArray *queue_list(Queue *queue, const char *user, const char *dataset);

/* queue_cancel() and queue_delete() block until the job has stopped. */
Job *queue_cancel(Queue *queue, const char *user, const char *id, GError **error);
Job *queue_delete(Queue *queue, const char *user, const char *id, GError **error);

/*
 * Appends the serialized result of the completed job `id` to `out`. If the job has not completed
 * successfully, sets `error` to the job's failure or state.
 */
Job *queue_fetch_result(Queue *queue, const char *user, const char *id, Buffer *out,
                        GError **error);

/*
 * Loads the patterns of `range` from the result of job `id` into `page`. If the result has no page
 * index, `page` receives all patterns. Fails like queue_fetch_result().
 */
Job *queue_fetch_page(Queue *queue, const char *user, const char *id, PageRange range,
                      Budget *budget, ResultPage *page, GError **error);

/* Erases the job results of `dataset` and marks those jobs as failed. Running jobs restart. */
bool queue_purge(Queue *queue, const char *dataset, GError **error);

/*
 * Subtracts `step_us` from each job timestamp that lies in the future after a backward step of the
 * system clock. Other timestamps may predate the clock error and are unchanged, so that those jobs
 * do not expire early.
 */
void queue_adjust_timestamps(Queue *queue, int64_t step_us);
