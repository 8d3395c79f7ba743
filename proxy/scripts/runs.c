#include "proxy/scripts/runs.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"
#include "proxy/scripts/active_run.h"

enum { SAVE_INTERVAL_US = G_USEC_PER_SEC };

static void active_run_free(void *pointer)
{
    ActiveRun *active_run = pointer;
    process_run_free(active_run->run);
    buffer_clear(&active_run->output);
    budget_unref(active_run->output.budget);
    g_free(active_run);
}

RunManager *runs_new(const Proxy *proxy, Store *store, const ProcessLimits *limits)
{
    RunManager *runs = g_new(RunManager, 1);
    *runs = (RunManager){
        .proxy = proxy,
        .store = store,
        .limits = limits,
        .retry_deadline_us = g_get_monotonic_time() + JOB_RETRY_TIMEOUT_US,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .state_condition = PTHREAD_COND_INITIALIZER,
        .active_runs = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, active_run_free)};
    return runs;
}

void runs_free(RunManager *runs)
{
    if (runs == nullptr)
        return;
    g_hash_table_unref(runs->active_runs);
    g_free(runs);
}

/*
 * Adds `run` to the table of active runs and takes ownership of `run`. The caller must hold
 * `runs->lock`.
 */
static ActiveRun *add_active_run(RunManager *runs, ProcessRun *run)
{
    ActiveRun *active_run = g_new(ActiveRun, 1);
    *active_run = (ActiveRun){run, .output.budget = budget_new(0, 0)};
    g_hash_table_insert(runs->active_runs, run->id, active_run);
    return active_run;
}

static void enqueue_run(RunManager *runs, ProcessRun *run, bool is_resumed)
{
    g_autofree char *title = g_strconcat("process ", run->name, nullptr);
    MUTEX_LOCK_SCOPED(&runs->lock);
    add_active_run(runs, run)->is_resumed = is_resumed;
    queue_add_task(runs->proxy->queue, &(Job){.id = run->id,
                                              .user = run->owner,
                                              .query_line = title,
                                              .priority = run->priority,
                                              .submitted_us = run->submitted_us,
                                              .run_task = active_run_execute,
                                              .context = runs});
}

bool runs_resume(RunManager *runs, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(runs->store, STORE_READ);
    g_autoptr(GPtrArray) unfinished_runs = process_run_list_unfinished(transaction);
    if (!store_check_status(transaction, error))
        return false;
    while (unfinished_runs->len > 0) {
        ProcessRun *run = g_ptr_array_steal_index(unfinished_runs, 0);
        if (run->state == JOB_QUEUED) {
            enqueue_run(runs, run, true);
            continue;
        }
        pthread_mutex_lock(&runs->lock);
        ActiveRun *active_run = add_active_run(runs, run);
        pthread_mutex_unlock(&runs->lock);
        active_run_finish(runs, active_run, active_run_new_interrupt_error());
    }
    return true;
}

char *runs_submit(RunManager *runs, const ProcessRun *spec, const Trigger *trigger,
                  const char *cursor, GError **error)
{
    /*
     * A trigger queues at most one run per script, so triggered runs are exempt from the queue's
     * capacity limit.
     */
    if (trigger == nullptr && !queue_check_capacity(runs->proxy->queue, error))
        return nullptr;
    g_autoptr(ProcessRun) run = process_run_copy(spec);
    run->id = job_new_id();
    run->submitted_us = g_get_real_time();
    g_autoptr(Transaction) transaction = store_begin_transaction(runs->store, STORE_WRITE);
    if (trigger != nullptr && !script_store_set_cursor(transaction, trigger, cursor) &&
        store_check_status(transaction, nullptr)) {
        error_set(error, ERROR_NOT_FOUND, "the trigger was removed");
        return nullptr;
    }
    if (!process_run_insert(transaction, run, error) || !store_commit(transaction, error))
        return nullptr;
    char *id = g_strdup(run->id);
    enqueue_run(runs, g_steal_pointer(&run), false);
    return id;
}

static bool matches_process(const ActiveRun *active_run, ProcessName process)
{
    return (process.owner == nullptr || g_str_equal(active_run->run->owner, process.owner)) &&
           (process.name == nullptr || g_str_equal(active_run->run->name, process.name));
}

static gboolean is_matching_unfinished_run([[maybe_unused]] void *id, void *pointer, void *process)
{
    const ActiveRun *active_run = pointer;
    return active_run->run->ended_us == 0 &&
           matches_process(active_run, *(const ProcessName *)process);
}

bool runs_has_active_run(RunManager *runs, ProcessName process)
{
    MUTEX_LOCK_SCOPED(&runs->lock);
    return g_hash_table_find(runs->active_runs, is_matching_unfinished_run, &process) != nullptr;
}

/*
 * Waits until run `id` has new output, its outcome is recorded, or the wait times out. Returns
 * nullptr if the run is not in `runs->active_runs`, from which a finished run is removed unless
 * `is_record_pending` is set. The caller must hold `runs->lock`.
 */
static const ActiveRun *wait_for_update(RunManager *runs, const char *owner, const char *id,
                                        const RunOutputRequest *output_request)
{
    int64_t deadline_us = g_get_monotonic_time() + (int64_t)output_request->wait_s * G_USEC_PER_SEC;
    for (;;) {
        const ActiveRun *active_run = g_hash_table_lookup(runs->active_runs, id);
        if (active_run == nullptr || !matches_process(active_run, (ProcessName){owner, nullptr}))
            return nullptr;
        bool is_recording = active_run->run->ended_us != 0;
        if (active_run->is_record_pending || budget_is_stopped(output_request->output->budget) ||
            (!is_recording && (active_run->output.size > output_request->offset ||
                               g_get_monotonic_time() >= deadline_us)))
            return active_run;
        timed_wait_on_condition(&runs->state_condition, &runs->lock, STOP_POLL_INTERVAL_US);
    }
}

static bool read_output(RunOutputRequest *output_request, const char *full_output, GError **error)
{
    size_t size = strlen(full_output);
    size_t offset = MIN(output_request->offset, size);
    buffer_append(output_request->output, full_output + offset, size - offset + 1);
    output_request->offset = size;
    return !output_request->output->has_failed ||
           budget_check(output_request->output->budget, error);
}

ProcessRun *runs_get(RunManager *runs, const char *owner, const char *id,
                     RunOutputRequest *output_request, GError **error)
{
    pthread_mutex_lock(&runs->lock);
    const ActiveRun *active_run = wait_for_update(runs, owner, id, output_request);
    g_autoptr(ProcessRun) run = active_run != nullptr ? process_run_copy(active_run->run) : nullptr;
    bool ok = active_run != nullptr &&
              read_output(output_request, active_run_get_output(active_run), error);
    pthread_mutex_unlock(&runs->lock);
    if (run != nullptr)
        return ok ? g_steal_pointer(&run) : nullptr;
    g_autoptr(Transaction) transaction = store_begin_transaction(runs->store, STORE_READ);
    const char *full_output = nullptr;
    run = process_run_find(transaction, owner, id, &full_output);
    if (!store_check_status(transaction, error))
        return nullptr;
    if (run == nullptr)
        error_set(error, ERROR_NOT_FOUND,
                  "run \"%.100s\" not found; only the last %" PRIu64
                  " runs of each process are retained (keep-runs)",
                  id, runs->limits->retained_run_count);
    return run != nullptr && read_output(output_request, full_output, error) ? g_steal_pointer(&run)
                                                                             : nullptr;
}

GStrv runs_stop(RunManager *runs, ProcessName process, const char *id)
{
    g_autoptr(GStrvBuilder) stopped_ids = g_strv_builder_new();
    g_autoptr(GPtrArray) dequeued_runs = g_ptr_array_new();
    pthread_mutex_lock(&runs->lock);
    g_autoptr(GList) active_runs = g_hash_table_get_values(runs->active_runs);
    for (const GList *iter = active_runs; iter != nullptr; iter = iter->next) {
        ActiveRun *active_run = iter->data;
        if (!is_matching_unfinished_run(nullptr, active_run, &process) ||
            (id != nullptr && !g_str_equal(id, active_run->run->id)))
            continue;
        g_strv_builder_add(stopped_ids, active_run->run->id);
        active_run->is_stopping = true;
        if (active_run->budget != nullptr)
            budget_cancel(active_run->budget);
        else if (queue_remove_task(runs->proxy->queue, active_run->run->id))
            g_ptr_array_add(dequeued_runs, active_run);
    }
    pthread_mutex_unlock(&runs->lock);
    for (guint i = 0; i < dequeued_runs->len; i++)
        active_run_finish(runs, dequeued_runs->pdata[i],
                          g_error_new(FEDMINE_ERROR, ERROR_CANCELLED, "stopped"));
    GStrv ids = g_strv_builder_end(stopped_ids);
    pthread_mutex_lock(&runs->lock);
    for (GStrv iter = ids; *iter != nullptr; iter++) {
        const ActiveRun *active_run = nullptr;
        while ((active_run = g_hash_table_lookup(runs->active_runs, *iter)) != nullptr &&
               !active_run->is_record_pending)
            pthread_cond_wait(&runs->state_condition, &runs->lock);
    }
    pthread_mutex_unlock(&runs->lock);
    return ids;
}

static gboolean has_unsaved_output([[maybe_unused]] void *id, void *pointer, void *now_us)
{
    const ActiveRun *active_run = pointer;
    return active_run->budget != nullptr &&
           active_run->output.size > active_run->output_saved_bytes &&
           active_run->output_saved_us + SAVE_INTERVAL_US <= *(const int64_t *)now_us;
}

/*
 * Writes new script output to the store, so that the output survives a crash. The transaction
 * begins before `runs->lock` is acquired, so this write cannot overwrite a run's final output.
 */
static void save_output(RunManager *runs)
{
    int64_t now_us = g_get_monotonic_time();
    g_autoptr(Transaction) transaction = store_begin_transaction(runs->store, STORE_WRITE);
    pthread_mutex_lock(&runs->lock);
    for (ActiveRun *active_run = nullptr;
         (active_run = g_hash_table_find(runs->active_runs, has_unsaved_output, &now_us)) !=
         nullptr;) {
        process_run_set_output(transaction, active_run->run->id, active_run_get_output(active_run));
        active_run->output_saved_bytes = active_run->output.size;
        active_run->output_saved_us = now_us;
    }
    pthread_mutex_unlock(&runs->lock);
    store_commit(transaction, nullptr);
}

void runs_run_maintenance(RunManager *runs)
{
    int64_t now_us = g_get_monotonic_time();
    ActiveRun *unrecorded_run = nullptr;
    uint64_t timeout_s = runs->limits->timeout_s;
    pthread_mutex_lock(&runs->lock);
    g_autoptr(GList) active_runs = g_hash_table_get_values(runs->active_runs);
    for (const GList *iter = active_runs; iter != nullptr; iter = iter->next) {
        ActiveRun *active_run = iter->data;
        unrecorded_run = active_run->is_record_pending ? active_run : unrecorded_run;
        if (active_run->budget != nullptr &&
            (uint64_t)MAX(now_us - active_run->start_us, 0) / G_USEC_PER_SEC >= timeout_s)
            budget_stop(active_run->budget, g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                                        "the run exceeded %" PRIu64
                                                        " s, including its queries (run-timeout)",
                                                        timeout_s));
    }
    bool has_new_output =
        g_hash_table_find(runs->active_runs, has_unsaved_output, &now_us) != nullptr;
    pthread_mutex_unlock(&runs->lock);
    if (has_new_output)
        save_output(runs);
    if (unrecorded_run != nullptr)
        active_run_record_outcome(runs, unrecorded_run);
}
