/*
 * Tests that a query fails with ERROR_BUSY when a data removal or memory contention persists beyond
 * the retry limit, and that a retried job does not wait for the memory of queued jobs.
 */
#include "common/base/error.h"
#include "proxy/query/scheduler.h"
#include "proxy/sites/removal_tracker.h"

constexpr unsigned MAX_EXCLUSIVE_ATTEMPTS = 3;

/*
 * Returns the number of attempts of a query whose first `overlapping_attempt_count` attempts
 * overlap with a data removal.
 */
static unsigned count_attempts_with_removals(unsigned overlapping_attempt_count, GError **error)
{
    g_autofree RemovalTracker *tracker = removal_tracker_new();
    g_autoptr(Budget) budget = budget_new(0, 0);
    RemovalCheckpoint mark = removal_tracker_get_checkpoint(tracker, "shop");
    unsigned attempt_count = 0;
    do {
        if (attempt_count++ < overlapping_attempt_count) {
            removal_tracker_begin(tracker, "shop", REMOVAL_INCREMENTAL);
            removal_tracker_end(tracker, "shop", REMOVAL_INCREMENTAL);
        }
    } while (removal_checkpoint_prepare_retry(&mark, budget, error));
    return attempt_count;
}

static void test_removal_retry_limit(void)
{
    g_autoptr(GError) error = nullptr;
    g_assert_cmpuint(count_attempts_with_removals(0, &error), ==, 1);
    g_assert_cmpuint(count_attempts_with_removals(REMOVAL_MAX_RETRY_COUNT, &error), ==,
                     REMOVAL_MAX_RETRY_COUNT + 1);
    g_assert_no_error(error);
    g_assert_cmpuint(count_attempts_with_removals(UINT_MAX, &error), ==,
                     REMOVAL_MAX_RETRY_COUNT + 1);
    g_assert_error(error, FEDMINE_ERROR, ERROR_BUSY);
}

/*
 * Returns the number of attempts of a job whose first `contended_attempt_count` attempts fail
 * because of memory contention.
 */
static unsigned count_attempts_with_contention(Scheduler *scheduler,
                                               unsigned contended_attempt_count, GError **error)
{
    g_autoptr(Budget) other_budget = budget_new(0, 0);
    g_autoptr(MemoryLease) other_lease = memory_lease_new(other_budget, false);
    budget_auto void *other_block = budget_alloc(other_budget, 1, memory_pool_get_capacity() / 2);
    g_assert_nonnull(other_block);
    g_autoptr(Budget) budget = budget_new(0, 0);
    ScheduledJob job = {.is_synchronous_call = true};
    unsigned attempt_count = 0;
    scheduler_begin_job(scheduler, &job, budget);
    do {
        g_assert_cmpint(job.is_exclusive, ==, attempt_count > 0);
        if (attempt_count++ < contended_attempt_count)
            g_assert_true(memory_pool_stop_if_contended(job.budget, job.budget));
        budget_check(job.budget, error);
    } while (scheduler_end_attempt(&job, error));
    g_assert_cmpuint(scheduler_count_calls(scheduler), ==, 0);
    return attempt_count;
}

static void test_exclusive_attempt_limit(void)
{
    memory_pool_configure(16 << 20);
    Scheduler *scheduler = scheduler_new(1, MAX_EXCLUSIVE_ATTEMPTS);
    g_autoptr(GError) error = nullptr;
    g_assert_cmpuint(count_attempts_with_contention(scheduler, MAX_EXCLUSIVE_ATTEMPTS, &error), ==,
                     MAX_EXCLUSIVE_ATTEMPTS + 1);
    g_assert_no_error(error);
    g_assert_cmpuint(count_attempts_with_contention(scheduler, UINT_MAX, &error), ==,
                     MAX_EXCLUSIVE_ATTEMPTS + 1);
    g_assert_true(g_str_has_prefix(error->message, "out of memory after 3 exclusive attempts: "));
    /*
     * The error must remain a memory contention error, because the job queue requeues a job that
     * fails with such an error.
     */
    g_assert_true(memory_pool_is_contention(error));
    g_assert_cmpuint(scheduler_count_restarts(scheduler), ==, 2);
    scheduler_free(scheduler);
}

static bool evict_block(void *cache)
{
    void **block = cache;
    bool has_block = *block != nullptr;
    g_clear_pointer(block, budget_free);
    return has_block;
}

static void *run_queued_job(void *job)
{
    scheduler_acquire_slot(job);
    scheduler_release_slot(job);
    return nullptr;
}

/* A cache entry is charged to the job that stored it, which may since have been queued. */
static void test_eviction_of_queued_job_memory(void)
{
    memory_pool_configure(16 << 20);
    size_t block_bytes = memory_pool_get_capacity() * 2 / 3;
    Scheduler *scheduler = scheduler_new(1, MAX_EXCLUSIVE_ATTEMPTS);
    g_autoptr(Budget) running_budget = budget_new(0, 0);
    g_autoptr(Budget) queued_budget = budget_new(0, 0);
    ScheduledJob running_job = {.is_synchronous_call = true};
    ScheduledJob queued_job = {.is_synchronous_call = true};
    scheduler_begin_job(scheduler, &running_job, running_budget);
    scheduler_begin_job(scheduler, &queued_job, queued_budget);
    void *cached_block = budget_alloc(queued_job.budget, 1, block_bytes);
    memory_pool_add_cache(&cached_block, evict_block);
    scheduler_acquire_slot(&running_job);
    GThread *thread = g_thread_new(nullptr, run_queued_job, &queued_job);
    while (scheduler_count_calls(scheduler) < 2)
        g_thread_yield();

    budget_auto void *block = budget_alloc(running_job.budget, 1, block_bytes);
    g_assert_nonnull(block);
    g_assert_null(cached_block);

    scheduler_release_slot(&running_job);
    g_thread_join(thread);
    g_autoptr(GError) error = nullptr;
    g_assert_false(scheduler_end_attempt(&running_job, &error));
    g_assert_false(scheduler_end_attempt(&queued_job, &error));
    memory_pool_remove_cache(&cached_block);
    scheduler_free(scheduler);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, nullptr);
    g_test_add_func("/query-retries/removal-limit", test_removal_retry_limit);
    g_test_add_func("/query-retries/exclusive-limit", test_exclusive_attempt_limit);
    g_test_add_func("/query-retries/queued-job-memory", test_eviction_of_queued_job_memory);
    return g_test_run();
}
