#include "agent/daemon/job_table.h"

#include <inttypes.h>
#include <pthread.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"

struct JobTable {
    uint64_t max_jobs, expiry_s;
    /* Protects `jobs_by_name`, and each job's `ref_count` and `last_used_us`. */
    pthread_mutex_t lock;
    GHashTable *jobs_by_name; /* Maps name to OpenJob, and holds one reference to each job. */
};

JobTable *job_table_new(uint64_t max_jobs, uint64_t expiry_s)
{
    JobTable *jobs = g_new0(JobTable, 1);
    jobs->max_jobs = max_jobs;
    jobs->expiry_s = expiry_s;
    pthread_mutex_init(&jobs->lock, nullptr);
    jobs->jobs_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return jobs;
}

void job_table_free(JobTable *jobs)
{
    if (jobs == nullptr)
        return;
    g_list_free_full(g_hash_table_get_values(jobs->jobs_by_name), (GDestroyNotify)open_job_release);
    g_hash_table_unref(jobs->jobs_by_name);
    pthread_mutex_destroy(&jobs->lock);
    g_free(jobs);
}

bool job_table_add(JobTable *jobs, const char *name, StepExecutor *executor, GError **error)
{
    OpenJob *job = g_new(OpenJob, 1);
    *job = (OpenJob){.executor = executor,
                     .lease = memory_lease_new(executor->budget, true),
                     .name = g_strdup(name),
                     .owner = jobs,
                     .ref_count = 1,
                     .last_used_us = g_get_monotonic_time()};
    pthread_mutex_lock(&jobs->lock);
    bool is_duplicate = g_hash_table_contains(jobs->jobs_by_name, name);
    bool was_added = !is_duplicate && g_hash_table_size(jobs->jobs_by_name) < jobs->max_jobs &&
                     g_hash_table_insert(jobs->jobs_by_name, job->name, job);
    pthread_mutex_unlock(&jobs->lock);
    if (was_added)
        return true;
    open_job_release(job);
    if (is_duplicate)
        return error_set(error, ERROR_BAD_REQUEST, "job %s is already open", name);
    return error_set(error, ERROR_BUSY,
                     "the limit of %" PRIu64 " open jobs is reached (max-jobs); retry later",
                     jobs->max_jobs);
}

OpenJob *job_table_acquire(JobTable *jobs, const char *name, GError **error)
{
    pthread_mutex_lock(&jobs->lock);
    OpenJob *job = g_hash_table_lookup(jobs->jobs_by_name, name);
    if (job != nullptr)
        job->ref_count++;
    pthread_mutex_unlock(&jobs->lock);
    if (job == nullptr)
        error_set(error, ERROR_UNREACHABLE,
                  "the job no longer exists: the agent was restarted, or the job was idle for over "
                  "%" PRIu64 " s (job-expiry)",
                  jobs->expiry_s);
    return job;
}

void open_job_release(OpenJob *job)
{
    pthread_mutex_lock(&job->owner->lock);
    job->last_used_us = g_get_monotonic_time();
    bool is_last_reference = --job->ref_count == 0;
    pthread_mutex_unlock(&job->owner->lock);
    if (!is_last_reference)
        return;
    step_executor_free(job->executor);
    memory_lease_free(job->lease);
    g_free(job->name);
    g_free(job);
}

bool job_table_close(JobTable *jobs, const char *name)
{
    void *value = nullptr;
    pthread_mutex_lock(&jobs->lock);
    g_hash_table_steal_extended(jobs->jobs_by_name, name, nullptr, &value);
    pthread_mutex_unlock(&jobs->lock);
    g_autoptr(OpenJob) job = value;
    if (job != nullptr)
        budget_cancel(job->executor->budget);
    return job != nullptr;
}

void job_table_expire(JobTable *jobs)
{
    g_autoptr(GPtrArray) expired_jobs =
        g_ptr_array_new_with_free_func((GDestroyNotify)open_job_release);
    int64_t cutoff_time_us = g_get_monotonic_time() - (int64_t)jobs->expiry_s * G_USEC_PER_SEC;
    GHashTableIter iterator;
    void *value = nullptr;
    pthread_mutex_lock(&jobs->lock);
    g_hash_table_iter_init(&iterator, jobs->jobs_by_name);
    while (g_hash_table_iter_next(&iterator, nullptr, &value)) {
        OpenJob *job = value;
        g_autoptr(GError) budget_error = nullptr;
        budget_check(job->executor->budget, &budget_error);
        bool is_cancelled = g_error_matches(budget_error, FEDMINE_ERROR, ERROR_CANCELLED);
        if (job->ref_count > 1 || !(is_cancelled || job->last_used_us < cutoff_time_us))
            continue;
        log_write(LOG_LEVEL_INFO, (LogFields){.job = job->name}, "job %s: %s", job->name,
                  is_cancelled ? "cancelled" : "abandoned (job-expiry)");
        g_ptr_array_add(expired_jobs, job);
        g_hash_table_iter_remove(&iterator);
    }
    pthread_mutex_unlock(&jobs->lock);
}

unsigned job_table_count_jobs(JobTable *jobs)
{
    MUTEX_LOCK_SCOPED(&jobs->lock);
    return g_hash_table_size(jobs->jobs_by_name);
}
