#include "proxy/jobs/queue_state.h"

#include "common/base/scoped_lock.h"
#include "common/storage/page_index.h"

int queue_compare_submit_time(const void *a, const void *b)
{
    int64_t left = ((const Job *)a)->submitted_us;
    int64_t right = ((const Job *)b)->submitted_us;
    return (left > right) - (left < right);
}

static int compare_priority(const void *a, const void *b, [[maybe_unused]] void *context)
{
    int left = ((const Job *)a)->priority;
    int right = ((const Job *)b)->priority;
    return left != right ? (left < right) - (left > right) : queue_compare_submit_time(a, b);
}

void queue_mark_dirty(struct Queue *queue, const Job *job)
{
    if (job->run_task == nullptr)
        g_hash_table_add(queue->dirty_job_ids, g_strdup(job->id));
    if (job_has_ended(job))
        queue->min_ended_us = MIN(queue->min_ended_us, job->ended_us);
}

void queue_set_state(struct Queue *queue, Job *job, JobState state)
{
    if (job->state == JOB_QUEUED)
        g_queue_remove(&queue->waiting_jobs, job);
    job->state = state;
    if (state == JOB_QUEUED) {
        job->started_us = 0;
        g_queue_insert_sorted(&queue->waiting_jobs, job, compare_priority, nullptr);
    } else {
        *(state == JOB_RUNNING ? &job->started_us : &job->ended_us) = g_get_real_time();
    }
    queue_mark_dirty(queue, job);
    pthread_cond_broadcast(&queue->state_condition);
}

static int64_t get_expiry_limit_us(const struct Queue *queue)
{
    return g_get_real_time() - (int64_t)queue->limits.expiry_s * G_USEC_PER_SEC;
}

static bool has_job_expired(const Job *job, int64_t expiry_limit_us)
{
    return job_has_ended(job) && job->ended_us < expiry_limit_us;
}

/*
 * Marks the expired jobs as dirty, at most once per QUEUE_TICK_US. Returns whether that interval
 * had elapsed. The caller must hold `queue->lock`.
 */
static bool mark_expired_jobs(struct Queue *queue)
{
    if (g_get_monotonic_time() - queue->last_maintenance_us < QUEUE_TICK_US)
        return false;
    queue->last_maintenance_us = g_get_monotonic_time();
    int64_t expiry_limit_us = get_expiry_limit_us(queue);
    if (queue->min_ended_us >= expiry_limit_us)
        return true;
    queue->min_ended_us = INT64_MAX;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, queue->jobs);
    for (void *value = nullptr; g_hash_table_iter_next(&iter, nullptr, &value);) {
        const Job *job = value;
        if (has_job_expired(job, expiry_limit_us))
            queue_mark_dirty(queue, job);
        else if (job_has_ended(job))
            queue->min_ended_us = MIN(queue->min_ended_us, job->ended_us);
    }
    return true;
}

/* Returns copies of the dirty jobs that still exist. The caller must hold `queue->lock`. */
static GPtrArray *copy_dirty_jobs(const struct Queue *queue)
{
    GPtrArray *copies = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, queue->dirty_job_ids);
    for (void *id = nullptr; g_hash_table_iter_next(&iter, &id, nullptr);) {
        const Job *job = g_hash_table_lookup(queue->jobs, id);
        if (job != nullptr)
            g_ptr_array_add(copies, job_copy(job));
    }
    return copies;
}

/*
 * Returns whether queue_save() may delete a stored result, because a job has expired or a purge has
 * marked it as failed.
 */
static bool has_pending_deletion(struct Queue *queue)
{
    MUTEX_LOCK_SCOPED(&queue->lock);
    mark_expired_jobs(queue);
    bool has_deletion = false;
    g_autoptr(GPtrArray) copies = copy_dirty_jobs(queue);
    for (guint i = 0; i < copies->len; i++) {
        const Job *copy = copies->pdata[i];
        has_deletion |=
            copy->state == JOB_FAILED || has_job_expired(copy, get_expiry_limit_us(queue));
    }
    return has_deletion;
}

bool queue_save(struct Queue *queue, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(
        queue->store, has_pending_deletion(queue) ? STORE_DELETE : STORE_WRITE);
    pthread_mutex_lock(&queue->lock);
    int64_t expiry_limit_us = get_expiry_limit_us(queue);
    g_autoptr(GPtrArray) copies = copy_dirty_jobs(queue);
    g_hash_table_remove_all(queue->dirty_job_ids);
    pthread_mutex_unlock(&queue->lock);
    for (guint i = 0; i < copies->len; i++) {
        const Job *copy = copies->pdata[i];
        if (has_job_expired(copy, expiry_limit_us))
            job_delete(transaction, copy->id);
        else
            job_write(transaction, copy);
    }
    bool ok = store_commit(transaction, error);
    MUTEX_LOCK_SCOPED(&queue->lock);
    for (guint i = 0; i < copies->len; i++) {
        const Job *copy = copies->pdata[i];
        if (!ok)
            queue_mark_dirty(queue, copy);
        else if (has_job_expired(copy, expiry_limit_us))
            g_hash_table_remove(queue->jobs, copy->id);
    }
    return ok;
}

bool queue_needs_maintenance(struct Queue *queue)
{
    return mark_expired_jobs(queue) && g_hash_table_size(queue->dirty_job_ids) > 0;
}

void queue_index_result(struct Queue *queue, const Job *job, QueryResult *result)
{
    if (!page_index_is_applicable(result) || !query_result_rank(result, nullptr))
        return;
    g_autoptr(Budget) budget = budget_new_child(result->budget, result->budget->memory_limit_bytes);
    g_autoptr(Transaction) transaction = store_begin_transaction(queue->store, STORE_WRITE);
    uint64_t quota_bytes = queue->limits.max_result_bytes;
    uint64_t free_bytes =
        quota_bytes - MIN(job_sum_result_bytes(transaction, job->user), quota_bytes);
    /* A purge or a deletion may have removed the result since it was read. */
    if (job_has_result(transaction, job->id) &&
        page_index_write(transaction, job->id, result, free_bytes, budget))
        store_commit(transaction, nullptr);
}
