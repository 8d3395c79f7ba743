/* proxy/jobs/queue_workers.c: worker threads that schedule, run and retry queued jobs. */
#include "common/base/error.h"
#include "common/base/memory_pool.h"
#include "common/base/timed_wait.h"
#include "common/query/query_line.h"
#include "common/query/result_codec.h"
#include "proxy/jobs/queue.h"
#include "proxy/jobs/queue_state.h"

enum { RETRY_DELAY_US = G_USEC_PER_SEC };

/*
 * A larger itemset tree is indexed only when a page of it is first read, because its ranked list is
 * many times larger than the tree.
 */
enum { MAX_EAGERLY_INDEXED_ITEMSETS = 1 << 21 };

static uint64_t count_memory_slots(const Queue *queue, const Job *job)
{
    return job->requires_exclusive_memory ? queue->limits.max_running_jobs : 1;
}

/*
 * Returns the first job that can start. A job waiting to retry blocks the later jobs of its
 * dataset.
 */
static Job *find_first_ready_job(const Queue *queue)
{
    g_autoptr(GHashTable) blocked_datasets = g_hash_table_new(g_str_hash, g_str_equal);
    for (const GList *iter = queue->waiting_jobs.head; iter != nullptr; iter = iter->next) {
        Job *job = iter->data;
        if (job->not_before_us > g_get_monotonic_time())
            g_hash_table_add(blocked_datasets, job->dataset);
        else if (!g_hash_table_contains(blocked_datasets, job->dataset))
            return job;
    }
    return nullptr;
}

/* Starts the next job if enough memory slots are free. The caller must hold `queue->lock`. */
static Job *start_next_job(Queue *queue)
{
    Job *job =
        queue->n_active_purges == 0 && !queue->is_paused ? find_first_ready_job(queue) : nullptr;
    if (job == nullptr || count_memory_slots(queue, job) > queue->free_memory_slots)
        return nullptr;
    queue->free_memory_slots -= count_memory_slots(queue, job);
    job->budget = runner_new_budget(queue->runner);
    if (!job->requires_exclusive_memory)
        job->budget->memory_limit_bytes /= queue->limits.max_running_jobs;
    job->n_starts++;
    queue_set_state(queue, job, JOB_RUNNING);
    return job;
}

/*
 * Checks that a result of `size` bytes fits in the result-space quota of `user`. The quota is per
 * user, so that one user cannot exhaust another's space.
 */
static bool check_result_quota(const Queue *queue, Transaction *transaction, const char *user,
                               size_t size, GError **error)
{
    uint64_t stored_bytes = job_sum_result_bytes(transaction, user);
    if (stored_bytes + size > queue->limits.max_result_bytes) {
        job_delete_page_indexes(transaction, user);
        stored_bytes = job_sum_result_bytes(transaction, user);
    }
    if (stored_bytes + size <= queue->limits.max_result_bytes)
        return true;
    g_autofree char *size_text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *stored_text = g_format_size_full(stored_bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *limit_text =
        g_format_size_full(queue->limits.max_result_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return error_set(
        error, ERROR_RESULT_LIMIT,
        "the result requires %s, and the user's other jobs use %s of the %s limit (result-space); "
        "delete some with `fedmine job delete`, or request a smaller result",
        size_text, stored_text, limit_text);
}

typedef struct {
    Queue *queue;
    Job *job; /* The worker thread's private copy of the job. */
    Budget *budget;
    GBytes *packed; /* The packed result if the runner provided it, or nullptr. */
    bool is_stored;
} JobResult;

/* Commits the result and the job's row together. */
static bool store_result(JobResult *result, QueryResult *query_result, GError **error)
{
    Queue *queue = result->queue;
    Job *job = result->job;
    g_auto(Buffer) buffer = {.budget = result->budget};
    if (result->packed == nullptr && !result_pack(query_result, &buffer, error))
        return false;
    size_t size = buffer.size;
    const uint8_t *bytes =
        result->packed != nullptr ? g_bytes_get_data(result->packed, &size) : buffer.data;
    job->round_count = query_result->n_rounds;
    job->pattern_count = query_result_get_size(query_result);
    g_autoptr(Transaction) transaction = store_begin_transaction(queue->store, STORE_WRITE);
    job_write(transaction, job);
    if (!check_result_quota(queue, transaction, job->user, size, error))
        return false;
    job_write_result(transaction, job->id, bytes, size);
    if (!store_commit(transaction, error))
        return false;
    /*
     * Mark the job as clean before the transaction ends, so that no older job state can be written
     * after this state.
     */
    pthread_mutex_lock(&queue->lock);
    g_hash_table_remove(queue->dirty_job_ids, job->id);
    pthread_mutex_unlock(&queue->lock);
    result->is_stored = true;
    return true;
}

/*
 * SaveHook for the first phase of a two-phase commit: stores `result` while the job is still
 * running. The knowledge base's commit determines the outcome; the stored result of a failed or
 * requeued job is deleted.
 */
static bool prepare_result(void *context, QueryResult *result,
                           [[maybe_unused]] const char *version_name, GError **error)
{
    return store_result(context, result, error);
}

/* Executes the query of `job_snapshot` and stores its result in jobs.db. */
static bool run_job(Queue *queue, Job *job_snapshot, Budget *budget, GError **error)
{
    g_autoptr(Query) query = query_line_parse(job_snapshot->query_line, error);
    JobResult result = {queue, job_snapshot, .budget = budget};
    JobRequest request = {.user = job_snapshot->user,
                          .dataset = job_snapshot->dataset,
                          .query = query,
                          .budget = budget,
                          .origin = ORIGIN_QUEUE,
                          .job_name = job_snapshot->id,
                          .packed = &result.packed,
                          .save_hook = &(SaveHook){prepare_result, &result},
                          .is_retryable = true};
    g_autoptr(QueryResult) query_result =
        query != nullptr ? runner_execute(queue->runner, &request, error) : nullptr;
    job_snapshot->state = JOB_DONE;
    job_snapshot->ended_us = g_get_real_time();
    bool ok =
        query_result != nullptr && (result.is_stored || store_result(&result, query_result, error));
    g_bytes_unref(result.packed);
    if (ok && (query_result_get_itemset_tree(query_result) == nullptr ||
               query_result_get_size(query_result) <= MAX_EAGERLY_INDEXED_ITEMSETS))
        queue_index_result(queue, job_snapshot, query_result);
    return ok;
}

/*
 * Returns whether to retry the failed `job`, and updates its retry state. The caller must hold
 * `queue->lock`.
 */
static bool prepare_retry(const Queue *queue, Job *job, const GError *failure)
{
    if (job->is_interrupted || queue->is_closing)
        return true;
    if (g_error_matches(failure, FEDMINE_ERROR, ERROR_MEMORY_LIMIT) &&
        error_get_site(failure) == nullptr &&
        count_memory_slots(queue, job) < queue->limits.max_running_jobs) {
        job->requires_exclusive_memory = true;
        return true;
    }
    job->not_before_us = g_get_monotonic_time() + RETRY_DELAY_US;
    if (memory_pool_is_contention(failure))
        return true;
    /*
     * Always retry once, because the site may be restarting, or shutting down together with this
     * proxy.
     */
    if (job->retry_deadline_us == 0)
        job->retry_deadline_us = job->not_before_us + 1;
    return g_error_matches(failure, FEDMINE_ERROR, ERROR_UNREACHABLE) &&
           job->not_before_us < job->retry_deadline_us;
}

/*
 * Sets the next state of `job`, and takes ownership of `failure`. The caller must hold
 * `queue->lock`.
 */
static void finish_job(Queue *queue, Job *job, const Job *job_snapshot, GError *failure)
{
    g_autoptr(GError) owned_failure = failure;
    g_clear_pointer(&job->budget, budget_unref);
    queue->free_memory_slots += count_memory_slots(queue, job);
    job->n_starts--;
    if (failure == nullptr) {
        job->round_count = job_snapshot->round_count;
        job->pattern_count = job_snapshot->pattern_count;
        queue_set_state(queue, job, JOB_DONE);
    } else if (job->is_cancelled) {
        queue_set_state(queue, job, JOB_CANCELLED);
    } else if (prepare_retry(queue, job, failure)) {
        queue_set_state(queue, job, JOB_QUEUED);
    } else {
        job->failure = g_steal_pointer(&owned_failure);
        queue_set_state(queue, job, JOB_FAILED);
    }
    job->is_interrupted = false;
}

/*
 * Runs `task` and removes it from `queue`. The caller must hold `queue->lock`, which is released
 * while the task runs.
 */
static void execute_task(Queue *queue, Job *task)
{
    pthread_mutex_unlock(&queue->lock);
    task->run_task(task->context, task->id, task->budget);
    pthread_mutex_lock(&queue->lock);
    queue->free_memory_slots += count_memory_slots(queue, task);
    budget_unref(task->budget);
    g_hash_table_remove(queue->jobs, task->id);
    pthread_cond_broadcast(&queue->state_condition);
}

static void *run_worker(void *argument)
{
    Queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (!queue->is_closing) {
        Job *job = start_next_job(queue);
        if (job == nullptr && !queue_needs_maintenance(queue)) {
            timed_wait_on_condition(&queue->state_condition, &queue->lock, QUEUE_TICK_US);
            continue;
        }
        if (job != nullptr && job->run_task != nullptr) {
            execute_task(queue, job);
            continue;
        }
        g_autoptr(Job) job_snapshot = job != nullptr ? job_copy(job) : nullptr;
        pthread_mutex_unlock(&queue->lock);
        queue_save(queue, nullptr);
        if (job != nullptr) {
            GError *failure = nullptr;
            run_job(queue, job_snapshot, job->budget, &failure);
            pthread_mutex_lock(&queue->lock);
            finish_job(queue, job, job_snapshot, failure);
            pthread_mutex_unlock(&queue->lock);
            queue_save(queue, nullptr);
        }
        pthread_mutex_lock(&queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
    return nullptr;
}

bool queue_start(Queue *queue, GError **error)
{
    for (; queue->n_workers < queue->limits.max_running_jobs; queue->n_workers++) {
        if (pthread_create(&queue->workers[queue->n_workers], nullptr, run_worker, queue) != 0)
            return error_set(error, ERROR_INTERNAL, "cannot start a thread for jobs (max-running)");
    }
    return true;
}
