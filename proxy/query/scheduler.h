/*
 * proxy/query/scheduler.h: schedules jobs, and restarts jobs that fail because of memory
 * contention.
 *
 * Jobs run concurrently until the memory pool of the proxy or of a site is full. A job whose
 * allocation then fails releases its memory at the proxy and all sites, and runs again exclusively,
 * in arrival order. No job waits for a slot (permission to run) while it holds memory at a site, so
 * jobs cannot deadlock across sites. Thread-safe.
 */
#pragma once

#include "common/base/memory_pool.h"

typedef struct Scheduler Scheduler;

/*
 * Creates a scheduler in which at most `max_calls` jobs with `is_synchronous_call` set hold a slot
 * at once. After memory contention, a job runs exclusively at most `max_exclusive_attempts` times.
 */
[[nodiscard]] Scheduler *scheduler_new(uint64_t max_calls, unsigned max_exclusive_attempts);
void scheduler_free(Scheduler *scheduler);

typedef struct {
    /* Optional. The user name and request id by which scheduler_find_budget() looks up the job. */
    const char *user, *request_id;
    bool is_synchronous_call;
    /* The scheduler sets `budget` and `is_exclusive`. */
    Budget *budget; /* The budget of the current attempt. */
    bool is_exclusive;
    /* The remaining fields are private. */
    Scheduler *scheduler;
    Budget *parent_budget;
    MemoryLease *lease;
    unsigned exclusive_attempt_count;
    GList link;
} ScheduledJob;

/*
 * Begins the first attempt of `job`. Each attempt allocates from job->budget, a new child of
 * `budget`, and on failure must leave nothing that a repeat would duplicate:
 *
 *     scheduler_begin_job(scheduler, &job, budget);
 *     do
 *         run_attempt(job.budget, error);
 *     while (scheduler_end_attempt(&job, error));
 */
void scheduler_begin_job(Scheduler *scheduler, ScheduledJob *job, Budget *budget);

/*
 * Ends the attempt whose outcome is `*error`; `error` must not be nullptr. After memory contention,
 * clears `*error`, begins an exclusive attempt and returns true. Otherwise ends the job with its
 * outcome in `*error`, which is ERROR_BUSY if the last exclusive attempt also failed because of
 * contention.
 */
[[nodiscard]] bool scheduler_end_attempt(ScheduledJob *job, GError **error);

/*
 * Begins another attempt of `job` with a new budget, in place of scheduler_end_attempt(). The job
 * remains exclusive or non-exclusive.
 */
void scheduler_repeat_attempt(ScheduledJob *job);

/*
 * An attempt acquires a slot before it calls the sites and releases the slot afterwards. The wait
 * ends early if `job->budget` is stopped. Both functions do nothing for an exclusive job, which
 * holds its slot until it ends.
 */
void scheduler_acquire_slot(ScheduledJob *job);
void scheduler_release_slot(ScheduledJob *job);

/* Returns the number of jobs with `is_synchronous_call` set that hold or wait for a slot. */
uint64_t scheduler_count_calls(Scheduler *scheduler);

/* Returns how many jobs have been restarted after contention. */
uint64_t scheduler_count_restarts(const Scheduler *scheduler);

/* Returns a reference to the budget of the job of `user` with `request_id`, or nullptr. */
Budget *scheduler_find_budget(Scheduler *scheduler, const char *user, const char *request_id);
