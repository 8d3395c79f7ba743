#include "proxy/jobs/queue.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/parallel.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"
#include "common/query/query_line.h"
#include "common/query/result_codec.h"
#include "proxy/jobs/queue_state.h"

/*
 * A job fails once the proxy has crashed this many times during its run, because the job may cause
 * the crashes.
 */
enum { MAX_START_COUNT = 3 };

/*
 * Returns whether `job` has stored its result and saved its version, so that only its final state
 * remains to be written.
 */
static bool has_committed_result(Transaction *transaction, KnowledgeStore *knowledge,
                                 const Job *job)
{
    g_autofree char *version = knowledge_find_saved_by_job(knowledge, job->id);
    return version != nullptr && job_has_result(transaction, job->id);
}

static void restore_job(Queue *queue, Job *job, Transaction *transaction, KnowledgeStore *knowledge)
{
    g_hash_table_insert(queue->jobs, job->id, job);
    if (job_has_ended(job))
        return;
    if (job->state == JOB_RUNNING && has_committed_result(transaction, knowledge, job)) {
        queue_set_state(queue, job, JOB_DONE);
        return;
    }
    job->retry_deadline_us = g_get_monotonic_time() + JOB_RETRY_TIMEOUT_US;
    if (job->n_starts >= MAX_START_COUNT)
        error_set(&job->failure, ERROR_INTERNAL,
                  "the proxy crashed or was killed %d times while this job ran", MAX_START_COUNT);
    queue_set_state(queue, job, job->failure != nullptr ? JOB_FAILED : JOB_QUEUED);
}

Queue *queue_open(const char *directory, Runner *runner, KnowledgeStore *knowledge,
                  const QueueLimits *limits, GError **error)
{
    if (limits->max_running_jobs > PARALLEL_MAX_THREADS) {
        error_set(error, ERROR_BAD_CONFIG, "max-running must be at most %d", PARALLEL_MAX_THREADS);
        return nullptr;
    }
    g_autoptr(Store) store = job_open_store(directory, error);
    g_autoptr(Transaction) transaction =
        store != nullptr ? store_begin_transaction(store, STORE_READ) : nullptr;
    g_autolist(Job) jobs = transaction != nullptr ? job_read_all(transaction) : nullptr;
    if (transaction == nullptr || !store_check_status(transaction, error))
        return nullptr;
    Queue *queue = g_new(Queue, 1);
    *queue = (Queue){
        .runner = runner,
        .limits = *limits,
        .store = g_steal_pointer(&store),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .state_condition = PTHREAD_COND_INITIALIZER,
        .jobs = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, (GDestroyNotify)job_free),
        .dirty_job_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
        .free_memory_slots = limits->max_running_jobs};
    for (; jobs != nullptr; jobs = g_list_delete_link(jobs, jobs))
        restore_job(queue, jobs->data, transaction, knowledge);
    return queue;
}

/*
 * Interrupts the running jobs of `dataset`, or all running jobs if `dataset` is nullptr, so that
 * they are requeued. Returns the number of interrupted jobs.
 */
static unsigned interrupt_jobs(const Queue *queue, const char *dataset)
{
    unsigned n_running_jobs = 0;
    g_autoptr(GList) jobs = g_hash_table_get_values(queue->jobs);
    for (const GList *iter = jobs; iter != nullptr; iter = iter->next) {
        Job *job = iter->data;
        if (job->state != JOB_RUNNING || (dataset != nullptr && strcmp(job->dataset, dataset) != 0))
            continue;
        job->is_interrupted = true;
        budget_cancel(job->budget);
        n_running_jobs++;
    }
    return n_running_jobs;
}

void queue_pause(Queue *queue)
{
    MUTEX_LOCK_SCOPED(&queue->lock);
    queue->is_paused = true;
}

void queue_close(Queue *queue)
{
    if (queue == nullptr)
        return;
    MUTEX_LOCK_SCOPED(&queue->lock);
    queue->is_closing = true;
    interrupt_jobs(queue, nullptr);
    pthread_cond_broadcast(&queue->state_condition);
}

void queue_free(Queue *queue)
{
    if (queue == nullptr)
        return;
    queue_close(queue);
    for (unsigned i = 0; i < queue->n_workers; i++)
        pthread_join(queue->workers[i], nullptr);
    g_queue_clear(&queue->waiting_jobs);
    g_hash_table_unref(queue->jobs);
    g_hash_table_unref(queue->dirty_job_ids);
    store_free(queue->store);
    g_free(queue);
}

bool queue_check_capacity(Queue *queue, GError **error)
{
    pthread_mutex_lock(&queue->lock);
    bool is_full = queue->waiting_jobs.length >= queue->limits.max_queued_jobs;
    pthread_mutex_unlock(&queue->lock);
    return !is_full ||
           error_set(error, ERROR_BUSY,
                     "the limit of %" PRIu64 " queued jobs is reached (max-queued); retry later",
                     queue->limits.max_queued_jobs);
}

void queue_add_task(Queue *queue, const Job *task)
{
    Job *job = job_copy(task);
    job->dataset = g_strdup("");
    MUTEX_LOCK_SCOPED(&queue->lock);
    g_hash_table_insert(queue->jobs, job->id, job);
    queue_set_state(queue, job, JOB_QUEUED);
}

bool queue_remove_task(Queue *queue, const char *id)
{
    MUTEX_LOCK_SCOPED(&queue->lock);
    Job *task = g_hash_table_lookup(queue->jobs, id);
    bool was_queued = task != nullptr && g_queue_remove(&queue->waiting_jobs, task);
    if (was_queued)
        g_hash_table_remove(queue->jobs, id);
    return was_queued;
}

void queue_hide_task(Queue *queue, const char *id)
{
    MUTEX_LOCK_SCOPED(&queue->lock);
    Job *task = g_hash_table_lookup(queue->jobs, id);
    if (task != nullptr)
        task->is_hidden = true;
}

Job *queue_submit(Queue *queue, const char *user, const char *dataset, const Query *query,
                  int priority, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(queue->store, STORE_WRITE);
    g_autoptr(Job) job = g_new(Job, 1);
    *job = (Job){.id = job_new_id(),
                 .user = g_strdup(user),
                 .dataset = g_strdup(dataset),
                 .query_line = query_to_line(query),
                 .priority = priority,
                 .submitted_us = g_get_real_time()};
    if (!queue_check_capacity(queue, error))
        return nullptr;
    job_write(transaction, job);
    if (!store_commit(transaction, error))
        return nullptr;
    log_write(LOG_LEVEL_INFO, (LogFields){.job = job->id, .user = user}, "job %s: submitted by %s",
              job->id, user);
    Job *queued_job = job_copy(job);
    pthread_mutex_lock(&queue->lock);
    g_hash_table_insert(queue->jobs, queued_job->id, queued_job);
    queue_set_state(queue, queued_job, JOB_QUEUED);
    g_hash_table_remove(queue->dirty_job_ids, job->id);
    pthread_mutex_unlock(&queue->lock);
    return g_steal_pointer(&job);
}

/*
 * Returns the job `id` of `user`. The caller must hold `queue->lock`; the job may be freed once the
 * lock is released.
 */
static Job *find_job(const Queue *queue, const char *user, const char *id, GError **error)
{
    Job *job = g_hash_table_lookup(queue->jobs, id);
    bool is_owner = job != nullptr && strcmp(job->user, user) == 0;
    if (is_owner && job->run_task == nullptr)
        return job;
    if (is_owner) {
        error_set(error, ERROR_BAD_REQUEST,
                  "%s is a run of a process; use `fedmine process output|stop %s`", id, id);
        return nullptr;
    }
    error_set(error, ERROR_NOT_FOUND,
              "job \"%s\" not found; jobs are retained for %" PRIu64
              " s after completion (keep-jobs)",
              id, queue->limits.expiry_s);
    return nullptr;
}

Job *queue_wait_for_job(Queue *queue, const char *user, const char *id, int wait_s,
                        const Budget *budget, GError **error)
{
    int64_t deadline_us = g_get_monotonic_time() + (int64_t)wait_s * G_USEC_PER_SEC;
    pthread_mutex_lock(&queue->lock);
    const Job *job = nullptr;
    while ((job = find_job(queue, user, id, error)) != nullptr && !job_has_ended(job) &&
           g_get_monotonic_time() < deadline_us && !budget_is_stopped(budget))
        timed_wait_on_condition(&queue->state_condition, &queue->lock, STOP_POLL_INTERVAL_US);
    Job *copy = job != nullptr ? job_copy(job) : nullptr;
    pthread_mutex_unlock(&queue->lock);
    /*
     * Persist the failure first; otherwise a crash could restart a job that was already reported as
     * failed. A successful result is always written before it is reported.
     */
    if (copy != nullptr && copy->state == JOB_FAILED)
        queue_save(queue, nullptr);
    return copy;
}

GPtrArray *queue_list(Queue *queue, const char *user, const char *dataset)
{
    GPtrArray *copies = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    pthread_mutex_lock(&queue->lock);
    g_autoptr(GList) jobs =
        g_list_sort(g_hash_table_get_values(queue->jobs), queue_compare_submit_time);
    for (const GList *iter = jobs; iter != nullptr; iter = iter->next) {
        const Job *job = iter->data;
        if (!job->is_hidden && strcmp(job->user, user) == 0 &&
            (dataset == nullptr || strcmp(job->dataset, dataset) == 0))
            g_ptr_array_add(copies, job_copy(job));
    }
    pthread_mutex_unlock(&queue->lock);
    return copies;
}

static Job *stop_job(Queue *queue, const char *user, const char *id, GError **error)
{
    MUTEX_LOCK_SCOPED(&queue->lock);
    Job *job = nullptr;
    while ((job = find_job(queue, user, id, error)) != nullptr && job->state == JOB_RUNNING) {
        job->is_cancelled = true;
        budget_cancel(job->budget);
        pthread_cond_wait(&queue->state_condition, &queue->lock);
    }
    if (job != nullptr && job->state == JOB_QUEUED)
        queue_set_state(queue, job, JOB_CANCELLED);
    return job != nullptr ? job_copy(job) : nullptr;
}

Job *queue_cancel(Queue *queue, const char *user, const char *id, GError **error)
{
    g_autoptr(Job) job = stop_job(queue, user, id, error);
    return job != nullptr && queue_save(queue, error) ? g_steal_pointer(&job) : nullptr;
}

Job *queue_delete(Queue *queue, const char *user, const char *id, GError **error)
{
    g_autoptr(Job) job = stop_job(queue, user, id, error);
    if (job == nullptr)
        return nullptr;
    g_autoptr(Transaction) transaction = store_begin_transaction(queue->store, STORE_DELETE);
    job_delete(transaction, id);
    if (!store_commit(transaction, error))
        return nullptr;
    pthread_mutex_lock(&queue->lock);
    g_hash_table_remove(queue->jobs, id);
    pthread_mutex_unlock(&queue->lock);
    return g_steal_pointer(&job);
}

Job *queue_fetch_result(Queue *queue, const char *user, const char *id, Buffer *out, GError **error)
{
    g_autoptr(Job) job = queue_wait_for_job(queue, user, id, 0, out->budget, error);
    if (job == nullptr)
        return nullptr;
    if (job->failure != nullptr) {
        g_propagate_error(error, g_steal_pointer(&job->failure));
        return nullptr;
    }
    g_autoptr(Transaction) transaction = store_begin_transaction(queue->store, STORE_READ);
    if (job->state == JOB_DONE && !job_read_result(transaction, id, out, error))
        return nullptr;
    if (!store_check_status(transaction, error) || !budget_check(out->budget, error))
        return nullptr;
    if (out->size > 0)
        return g_steal_pointer(&job);
    error_set(error,
              job->state == JOB_CANCELLED ? ERROR_CANCELLED
              : job->state == JOB_DONE    ? ERROR_NOT_FOUND
                                          : ERROR_BUSY,
              "job %s is %s, and has no result", id, job_state_to_string(job->state));
    return nullptr;
}

static bool read_indexed_page(Queue *queue, const Job *job, PageRange range, Budget *budget,
                              ResultPage *page)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(queue->store, STORE_READ);
    return job->state == JOB_DONE && page_index_read(transaction, job->id, range, budget, page);
}

Job *queue_fetch_page(Queue *queue, const char *user, const char *id, PageRange range,
                      Budget *budget, ResultPage *page, GError **error)
{
    g_autoptr(Job) job = queue_wait_for_job(queue, user, id, 0, budget, error);
    if (job == nullptr || read_indexed_page(queue, job, range, budget, page))
        return g_steal_pointer(&job);
    if (!budget_check(budget, error))
        return nullptr;
    g_auto(Buffer) packed = {.budget = budget};
    g_autoptr(Job) finished_job = queue_fetch_result(queue, user, id, &packed, error);
    g_autoptr(QueryResult) result =
        finished_job != nullptr ? result_unpack(packed.data, packed.size, budget, error) : nullptr;
    buffer_clear(&packed);
    if (result == nullptr || !query_result_rank(result, error))
        return nullptr;
    queue_index_result(queue, finished_job, result);
    *page = (ResultPage){result, .total_count = query_result_get_size(result)};
    result = nullptr;
    return g_steal_pointer(&finished_job);
}

bool queue_purge(Queue *queue, const char *dataset, GError **error)
{
    pthread_mutex_lock(&queue->lock);
    queue->n_active_purges++;
    while (interrupt_jobs(queue, dataset) > 0)
        pthread_cond_wait(&queue->state_condition, &queue->lock);
    g_autoptr(GList) jobs = g_hash_table_get_values(queue->jobs);
    for (const GList *iter = jobs; iter != nullptr; iter = iter->next) {
        Job *job = iter->data;
        if (job->state != JOB_DONE || strcmp(job->dataset, dataset) != 0)
            continue;
        error_set(&job->failure, ERROR_NOT_FOUND,
                  "the result was purged when data was removed from %s; submit the job again",
                  dataset);
        queue_set_state(queue, job, JOB_FAILED);
    }
    queue->n_active_purges--;
    pthread_cond_broadcast(&queue->state_condition);
    pthread_mutex_unlock(&queue->lock);
    return queue_save(queue, error) && store_erase_deleted_data(queue->store, error);
}

void queue_adjust_timestamps(Queue *queue, int64_t step_us)
{
    int64_t now_us = g_get_real_time();
    pthread_mutex_lock(&queue->lock);
    g_autoptr(GList) jobs = g_hash_table_get_values(queue->jobs);
    for (const GList *iter = jobs; iter != nullptr; iter = iter->next) {
        Job *job = iter->data;
        int64_t *times_us[] = {&job->submitted_us, &job->started_us, &job->ended_us};
        for (size_t i = 0; i < G_N_ELEMENTS(times_us); i++) {
            if (*times_us[i] <= now_us)
                continue;
            *times_us[i] = MIN(*times_us[i] - step_us, now_us);
            /*
             * Mark only ended jobs dirty: writing a running job's row would delete the result that
             * the job has already stored.
             */
            if (job_has_ended(job))
                queue_mark_dirty(queue, job);
        }
    }
    pthread_mutex_unlock(&queue->lock);
}
