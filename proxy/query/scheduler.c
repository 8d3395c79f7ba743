#include "proxy/query/scheduler.h"

#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"

constexpr int64_t INITIAL_BACKOFF_US = 20'000;
constexpr int64_t MAX_BACKOFF_US = 1'000'000;
constexpr unsigned MAX_BACKOFF_DOUBLINGS = 6;

struct Scheduler {
    uint64_t max_calls;
    unsigned max_exclusive_attempts;
    _Atomic uint64_t restart_count;
    pthread_mutex_t lock; /* Protects `jobs` and the `budget` field of each job in it. */
    pthread_cond_t slot_released_condition;
    GQueue jobs; /* The jobs that hold or wait for a slot, in order of arrival. */
};

Scheduler *scheduler_new(uint64_t max_calls, unsigned max_exclusive_attempts)
{
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){.max_calls = max_calls,
                             .max_exclusive_attempts = max_exclusive_attempts,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .slot_released_condition = PTHREAD_COND_INITIALIZER};
    return scheduler;
}

void scheduler_free(Scheduler *scheduler)
{
    g_free(scheduler);
}

static bool has_slot(const ScheduledJob *job)
{
    uint64_t preceding_call_count = 0;
    for (const GList *link = job->link.prev; link != nullptr; link = link->prev) {
        const ScheduledJob *preceding_job = link->data;
        if (job->is_exclusive || preceding_job->is_exclusive)
            return false;
        preceding_call_count += preceding_job->is_synchronous_call;
    }
    return !job->is_synchronous_call || preceding_call_count < job->scheduler->max_calls;
}

static void acquire_slot(ScheduledJob *job)
{
    Scheduler *scheduler = job->scheduler;
    MUTEX_LOCK_SCOPED(&scheduler->lock);
    job->link = (GList){.data = job};
    g_queue_push_tail_link(&scheduler->jobs, &job->link);
    if (has_slot(job))
        return;
    memory_pool_set_queued(job->budget, true);
    while (!has_slot(job) && !budget_is_stopped(job->budget))
        timed_wait_on_condition(&scheduler->slot_released_condition, &scheduler->lock,
                                STOP_POLL_INTERVAL_US);
    memory_pool_set_queued(job->budget, false);
}

static void release_slot(ScheduledJob *job)
{
    Scheduler *scheduler = job->scheduler;
    MUTEX_LOCK_SCOPED(&scheduler->lock);
    g_queue_unlink(&scheduler->jobs, &job->link);
    pthread_cond_broadcast(&scheduler->slot_released_condition);
}

void scheduler_acquire_slot(ScheduledJob *job)
{
    if (!job->is_exclusive)
        acquire_slot(job);
}

void scheduler_release_slot(ScheduledJob *job)
{
    if (!job->is_exclusive)
        release_slot(job);
}

static void sleep_unless_stopped(const Budget *budget, int64_t duration_us)
{
    for (; duration_us > 0 && !budget_is_stopped(budget); duration_us -= STOP_POLL_INTERVAL_US)
        g_usleep((gulong)MIN(duration_us, STOP_POLL_INTERVAL_US));
}

static Budget *new_attempt_budget(Budget *parent)
{
    g_autoptr(Budget) child = budget_new_child(parent, parent->memory_limit_bytes);
    return child; /* `parent` holds a reference to each of its children. */
}

void scheduler_begin_job(Scheduler *scheduler, ScheduledJob *job, Budget *budget)
{
    *job = (ScheduledJob){job->user,
                          job->request_id,
                          job->is_synchronous_call,
                          new_attempt_budget(budget),
                          .scheduler = scheduler,
                          .parent_budget = budget};
    job->lease = memory_lease_new(job->budget, true);
}

void scheduler_repeat_attempt(ScheduledJob *job)
{
    pthread_mutex_lock(&job->scheduler->lock);
    job->budget = new_attempt_budget(job->parent_budget);
    pthread_mutex_unlock(&job->scheduler->lock);
    if (job->is_exclusive)
        return;
    memory_lease_free(job->lease);
    job->lease = memory_lease_new(job->budget, true);
}

static void acquire_exclusive_slot(ScheduledJob *job)
{
    job->scheduler->restart_count++;
    memory_lease_free(job->lease);
    job->is_exclusive = true;
    job->budget = job->parent_budget;
    acquire_slot(job);
    /*
     * The lease is not restartable, so an allocation blocks until the proxy's memory pool has free
     * capacity.
     */
    job->lease = memory_lease_new(job->parent_budget, false);
}

/*
 * Begins the next exclusive attempt of `job`. Repeated attempts back off exponentially, because
 * responses being sent, or jobs that sites are closing, may still hold memory.
 */
static bool begin_exclusive_attempt(ScheduledJob *job, GError **error)
{
    unsigned attempt_count = job->exclusive_attempt_count++;
    if (attempt_count == job->scheduler->max_exclusive_attempts) {
        g_prefix_error(error, "out of memory after %u exclusive attempts: ", attempt_count);
        return false;
    }
    g_clear_error(error);
    if (attempt_count == 0)
        acquire_exclusive_slot(job);
    else
        sleep_unless_stopped(job->parent_budget, MIN(INITIAL_BACKOFF_US << MIN(
                                                         attempt_count - 1, MAX_BACKOFF_DOUBLINGS),
                                                     MAX_BACKOFF_US));
    scheduler_repeat_attempt(job);
    return budget_check(job->parent_budget, error);
}

bool scheduler_end_attempt(ScheduledJob *job, GError **error)
{
    if (memory_pool_is_contention(*error) && begin_exclusive_attempt(job, error))
        return true;
    if (job->is_exclusive)
        release_slot(job);
    memory_lease_free(job->lease);
    return false;
}

uint64_t scheduler_count_calls(Scheduler *scheduler)
{
    uint64_t count = 0;
    MUTEX_LOCK_SCOPED(&scheduler->lock);
    for (const GList *link = scheduler->jobs.head; link != nullptr; link = link->next)
        count += ((const ScheduledJob *)link->data)->is_synchronous_call;
    return count;
}

uint64_t scheduler_count_restarts(const Scheduler *scheduler)
{
    return scheduler->restart_count;
}

Budget *scheduler_find_budget(Scheduler *scheduler, const char *user, const char *request_id)
{
    Budget *budget = nullptr;
    MUTEX_LOCK_SCOPED(&scheduler->lock);
    for (const GList *link = scheduler->jobs.head; link != nullptr && budget == nullptr;
         link = link->next) {
        const ScheduledJob *job = link->data;
        if (request_id != nullptr && g_strcmp0(job->request_id, request_id) == 0 &&
            g_str_equal(job->user, user))
            budget = budget_ref(job->budget);
    }
    return budget;
}
