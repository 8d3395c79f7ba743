/* agent/daemon/job_table.h: the jobs that the proxy has opened and not closed. Thread-safe. */
#pragma once

#include "common/base/memory_pool.h"
#include "common/protocol/step_executor.h"

typedef struct JobTable JobTable;

typedef struct {
    StepExecutor *executor;
    /* Private fields. */
    MemoryLease *lease;
    char *name;
    JobTable *owner;
    unsigned ref_count;
    int64_t last_used_us;
} OpenJob;

[[nodiscard]] JobTable *job_table_new(uint64_t max_jobs, uint64_t expiry_s);
void job_table_free(JobTable *jobs);

/* Registers a job as `name`. Takes ownership of `executor`, even on failure. */
bool job_table_add(JobTable *jobs, const char *name, StepExecutor *executor, GError **error);

/*
 * Returns a reference to the job `name`, which remains valid and cannot expire until
 * open_job_release().
 */
OpenJob *job_table_acquire(JobTable *jobs, const char *name, GError **error);
void open_job_release(OpenJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OpenJob, open_job_release)

/* Cancels and removes the job `name`. Returns whether it was open. */
bool job_table_close(JobTable *jobs, const char *name);

/* Closes the idle jobs that were cancelled or have exceeded the idle timeout. */
void job_table_expire(JobTable *jobs);
unsigned job_table_count_jobs(JobTable *jobs);
