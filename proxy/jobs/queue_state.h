/*
 * proxy/jobs/queue_state.h: in-memory and on-disk job state shared by requests and worker threads.
 */
#pragma once

#include <pthread.h>

#include "common/base/parallel.h"
#include "proxy/jobs/job.h"
#include "proxy/jobs/queue_limits.h"
#include "proxy/query/runner.h"

enum { QUEUE_TICK_US = G_USEC_PER_SEC };

/*
 * The job queue's state. Write transactions begin before `lock` is acquired, so state changes are
 * written to jobs.db in order.
 */
struct Queue {
    Runner *runner;
    QueueLimits limits;
    Store *store;
    pthread_t workers[PARALLEL_MAX_THREADS];
    unsigned n_workers;

    pthread_mutex_t lock; /* Protects all fields below and the jobs. */
    pthread_cond_t state_condition;
    GHashTable *jobs;          /* Maps each job id to its Job. The table owns the jobs. */
    GHashTable *dirty_job_ids; /* The set of jobs whose row in jobs.db is out of date. */
    int64_t min_ended_us;      /* A lower bound on the end time of every finished job. */
    GQueue waiting_jobs;       /* Queued jobs in start order. */
    /* Unused slots of the job memory, which is divided into max_running slots. */
    uint64_t free_memory_slots;
    unsigned n_active_purges; /* Number of purges in progress. */
    int64_t last_maintenance_us;
    bool is_closing, is_paused;
};

/* Compares Job pointers by submission time, oldest first. */
int queue_compare_submit_time(const void *a, const void *b);

/*
 * Sets the state of `job`. This function and queue_needs_maintenance() require `queue->lock`.
 * queue_needs_maintenance() returns true, at most once per QUEUE_TICK_US, if jobs.db is out of
 * date.
 */
void queue_set_state(struct Queue *queue, Job *job, JobState state);
bool queue_needs_maintenance(struct Queue *queue);

/*
 * Writes pending job changes to jobs.db. If the write fails, for example on a full disk, the
 * changes remain pending.
 */
bool queue_save(struct Queue *queue, GError **error);

/* Schedules `job` for the next queue_save(). The caller must hold `queue->lock`. */
void queue_mark_dirty(struct Queue *queue, const Job *job);

/*
 * Writes the page index of the stored `result` of `job`, and ranks `result` for that purpose. The
 * index is optional, so it is omitted if memory, the disk or the user's quota is insufficient.
 */
void queue_index_result(struct Queue *queue, const Job *job, QueryResult *result);
