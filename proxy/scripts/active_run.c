#include "proxy/scripts/active_run.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "proxy/scripts/host_api.h"

typedef struct {
    struct RunManager *runs;
    ActiveRun *active_run;
    HostApi host_api;
} RunContext;

static ProcessName get_process_name(const ProcessRun *run)
{
    return (ProcessName){run->owner, run->name};
}

void active_run_record_outcome(struct RunManager *runs, ActiveRun *active_run)
{
    const ProcessRun *run = active_run->run;
    g_autoptr(Transaction) transaction = store_begin_transaction(runs->store, STORE_WRITE);
    process_run_update(transaction, run);
    if (active_run->output.size > 0)
        process_run_set_output(transaction, run->id, active_run_get_output(active_run));
    process_run_prune(transaction, get_process_name(run), runs->limits->retained_run_count);
    bool is_recorded = store_commit(transaction, nullptr);
    MUTEX_LOCK_SCOPED(&runs->lock);
    active_run->is_record_pending = !is_recorded;
    if (is_recorded)
        g_hash_table_remove(runs->active_runs, active_run->run->id);
    pthread_cond_broadcast(&runs->state_condition);
}

GError *active_run_new_interrupt_error(void)
{
    return g_error_new(FEDMINE_ERROR, ERROR_CANCELLED,
                       "the proxy stopped during this run, which will not be retried");
}

void active_run_finish(struct RunManager *runs, ActiveRun *active_run, GError *failure)
{
    ProcessRun *run = active_run->run;
    g_autofree char *status_text = log_format_status(failure);
    log_write(LOG_LEVEL_INFO, (LogFields){.user = run->owner}, "run %s: process %s for %s: %.300s",
              run->id, run->name, run->owner, status_text);
    g_autofree char *detail =
        g_strdup_printf("%s@%" PRId64 ", by %s", run->name, run->version, run->trigger_kind);
    audit_write(runs->proxy->audit, &(AuditEntry){.user = run->owner,
                                                  .action = "process",
                                                  .detail = detail,
                                                  .job = run->id,
                                                  .failure = failure});
    queue_hide_task(runs->proxy->queue, run->id);
    pthread_mutex_lock(&runs->lock);
    active_run->budget = nullptr;
    run->ended_us = g_get_real_time();
    run->state = failure == nullptr        ? JOB_DONE
                 : active_run->is_stopping ? JOB_CANCELLED
                                           : JOB_FAILED;
    if (run->state == JOB_CANCELLED)
        g_clear_error(&failure);
    run->failure = failure;
    pthread_mutex_unlock(&runs->lock);
    active_run_record_outcome(runs, active_run);
}

/* Appends `text`, replacing each invalid UTF-8 byte with U+FFFD. */
static void append_valid_utf8(Buffer *out, const char *text, size_t size)
{
    const char *end = text + size;
    for (const char *invalid_byte = nullptr;
         !g_utf8_validate_len(text, (size_t)(end - text), &invalid_byte); text = invalid_byte + 1) {
        buffer_append(out, text, (size_t)(invalid_byte - text));
        buffer_append(out, "\uFFFD", strlen("\uFFFD"));
    }
    buffer_append(out, text, (size_t)(end - text));
}

static bool on_print(void *context, const char *text, size_t size, GError **error)
{
    const RunContext *run_context = context;
    struct RunManager *runs = run_context->runs;
    Buffer *output = &run_context->active_run->output;
    uint64_t limit_bytes = runs->limits->max_output_bytes;
    g_auto(Buffer) valid_text = {.budget = output->budget};
    append_valid_utf8(&valid_text, text, MIN(size, limit_bytes + 1));
    if (output->size + valid_text.size > limit_bytes) {
        g_autofree char *formatted_limit = g_format_size_full(limit_bytes, G_FORMAT_SIZE_IEC_UNITS);
        return error_set(error, ERROR_RESULT_LIMIT,
                         "the script's output exceeds the limit of %s (script-output); save large "
                         "results to the knowledge base",
                         formatted_limit);
    }
    pthread_mutex_lock(&runs->lock);
    buffer_append(output, valid_text.data, valid_text.size);
    if (output->data != nullptr)
        output->data[output->size] = '\0';
    pthread_cond_broadcast(&runs->state_condition);
    pthread_mutex_unlock(&runs->lock);
    return budget_check(output->budget, error);
}

static bool on_request(void *context, const ScriptRequest *request, ScriptReply *reply,
                       GError **error)
{
    return host_api_handle_request(&((RunContext *)context)->host_api, request, reply, error);
}

/* Commits the start of the run before the script executes, so that no run is started twice. */
static bool on_start(void *context, GError **error)
{
    const RunContext *run_context = context;
    g_autoptr(Transaction) transaction =
        store_begin_transaction(run_context->runs->store, STORE_WRITE);
    ActiveRun *active_run = run_context->active_run;
    if (!process_run_update(transaction, active_run->run) &&
        store_check_status(transaction, nullptr))
        return error_set(error, ERROR_NOT_FOUND, "the process was removed");
    active_run->has_started =
        budget_check(active_run->budget, error) && store_commit(transaction, error);
    return active_run->has_started;
}

static char *load_source(struct RunManager *runs, const ProcessRun *run, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(runs->store, STORE_READ);
    return script_store_get_source(transaction, get_process_name(run), &(int64_t){run->version},
                                   error);
}

static bool execute_script(struct RunManager *runs, ActiveRun *active_run, Budget *budget,
                           GError **error)
{
    const ProcessRun *run = active_run->run;
    g_autofree char *source =
        accounts_check_any_target(runs->proxy->accounts, run->owner, PERMISSION_READ, error)
            ? load_source(runs, run, error)
            : nullptr;
    if (source == nullptr)
        return false;
    /* An interactive run fails immediately, without retries, if a site is unreachable. */
    bool is_interactive = g_str_equal(run->trigger_kind, "demand") && !active_run->is_resumed;
    RunContext run_context = {runs, active_run,
                              .host_api = {runs->proxy, runs->store, run, budget,
                                           runs->limits->max_requests,
                                           is_interactive ? 0 : runs->retry_deadline_us, 0, 0}};
    g_autofree char *metadata = process_run_format_metadata(run);
    Script script = {run->name,  source,   metadata,     runs->limits->script,
                     on_request, on_print, &run_context, on_start};
    return script_run(&script, budget, error);
}

/*
 * Leaves `active_run` queued until the proxy restarts, and returns true, if its script has not
 * started and its owner has not stopped the run.
 */
static bool defer_run(struct RunManager *runs, ActiveRun *active_run)
{
    MUTEX_LOCK_SCOPED(&runs->lock);
    bool is_deferred = !active_run->has_started && !active_run->is_stopping;
    if (is_deferred) {
        g_hash_table_remove(runs->active_runs, active_run->run->id);
        pthread_cond_broadcast(&runs->state_condition);
    }
    return is_deferred;
}

void active_run_execute(void *context, const char *id, Budget *budget)
{
    struct RunManager *runs = context;
    pthread_mutex_lock(&runs->lock);
    ActiveRun *active_run = g_hash_table_lookup(runs->active_runs, id);
    active_run->budget = budget;
    active_run->start_us = active_run->output_saved_us = g_get_monotonic_time();
    active_run->run->state = JOB_RUNNING;
    active_run->run->started_us = g_get_real_time();
    if (active_run->is_stopping)
        budget_cancel(budget);
    pthread_mutex_unlock(&runs->lock);
    GError *failure = nullptr;
    execute_script(runs, active_run, budget, &failure);
    if (budget_is_stopped(budget) && g_error_matches(failure, FEDMINE_ERROR, ERROR_CANCELLED)) {
        g_error_free(failure);
        if (defer_run(runs, active_run))
            return;
        failure = active_run_new_interrupt_error();
    }
    active_run_finish(runs, active_run, failure);
}
