/* proxy/jobs/job.h: a submitted query and its state, in memory and in jobs.db. */
#pragma once

#include "common/base/buffer.h"
#include "common/storage/store.h"

/*
 * The retry timeout for a job restored after a proxy restart. Retries are needed because the sites
 * may restart later than the proxy.
 */
enum { JOB_RETRY_TIMEOUT_US = 60 * G_USEC_PER_SEC };

typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_FAILED, JOB_CANCELLED } JobState;

typedef struct {
    char *id, *user, *dataset;
    char *query_line; /* The query in query_to_line() format. */
    int priority;
    JobState state;
    /* Times since the Unix epoch; zero until the event occurs. */
    int64_t submitted_us, started_us, ended_us;
    uint64_t round_count, pattern_count;
    GError *failure;
    /* Number of runs that started but did not finish, for example because the proxy crashed. */
    unsigned n_starts;

    /*
     * Set for a task, which runs this function instead of a query and is never stored in jobs.db.
     */
    void (*run_task)(void *context, const char *id, Budget *budget);
    void *context;

    /* The fields below are managed by the queue. */
    Budget *budget; /* The job's budget while the job is running; otherwise nullptr. */
    bool requires_exclusive_memory, is_cancelled, is_interrupted, is_hidden;
    /* Earliest start of the next attempt, and deadline for retries, on the monotonic clock. */
    int64_t not_before_us, retry_deadline_us;
} Job;

/* Returns a new random id for a job or task. Free it with g_free(). */
char *job_new_id(void);

const char *job_state_to_string(JobState state);

static inline bool job_has_ended(const Job *job)
{
    return job->state > JOB_RUNNING;
}

/* Returns a copy of `job` with its current progress and without its budget. */
[[nodiscard]] Job *job_copy(const Job *job);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

Store *job_open_store(const char *directory, GError **error);

/* Returns all jobs in submission order. The caller frees the list and its Job elements. */
GList *job_read_all(Transaction *transaction);

/* Inserts or updates `job`. Deletes its stored result unless its state is JOB_DONE. */
void job_write(Transaction *transaction, const Job *job);
void job_delete(Transaction *transaction, const char *id);

void job_write_result(Transaction *transaction, const char *id, const uint8_t *bytes, size_t size);

/*
 * Appends the stored result of the job `id` to `out`. Sets `error` only for a checksum mismatch;
 * other failures are recorded in `transaction` or `out`.
 */
[[nodiscard]] bool job_read_result(Transaction *transaction, const char *id, Buffer *out,
                                   GError **error);

/* Returns the total size of the stored results of `user` and their page indexes. */
uint64_t job_sum_result_bytes(Transaction *transaction, const char *user);

bool job_has_result(Transaction *transaction, const char *id);

/* Deletes the page indexes of the jobs of `user`. An index is rebuilt when a page is read. */
void job_delete_page_indexes(Transaction *transaction, const char *user);
