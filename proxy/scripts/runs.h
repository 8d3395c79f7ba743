/*
 * proxy/scripts/runs.h: queues script runs, tracks the active runs and records their history.
 * Thread-safe.
 */
#pragma once

#include "proxy/scripts/process_limits.h"
#include "proxy/scripts/process_run.h"
#include "proxy/soap/proxy.h"

typedef struct RunManager RunManager;

/*
 * Creates the run registry, which borrows `proxy`, `store` and `limits`. Writes nothing to `store`
 * until runs_resume() is called.
 */
[[nodiscard]] RunManager *runs_new(const Proxy *proxy, Store *store, const ProcessLimits *limits);

/* Frees `runs`. Must be called after the job queue is freed. */
void runs_free(RunManager *runs);

/*
 * Requeues the runs that were still queued when the proxy stopped, and marks the runs that were
 * executing as failed.
 */
bool runs_resume(RunManager *runs, GError **error);

/*
 * Queues a run with the name, cause and parameters of `spec`, and returns the run id, which the
 * caller frees with g_free(). If `trigger` is not nullptr, sets the trigger's cursor to `cursor` in
 * the same transaction.
 */
char *runs_submit(RunManager *runs, const ProcessRun *spec, const Trigger *trigger,
                  const char *cursor, GError **error);

/* Returns whether a run of `process` is queued or running. */
bool runs_has_active_run(RunManager *runs, ProcessName process);

typedef struct {
    /*
     * Byte offset in the run's output at which to start reading. runs_get() advances `offset` to
     * the end of the output.
     */
    size_t offset;
    /* The timeout in seconds for waiting until there is output after `offset` or the run ends. */
    int wait_s;
    /*
     * Receives the output after `offset`, NUL-terminated. Cancelling the buffer's budget aborts the
     * wait.
     */
    Buffer *output;
} RunOutputRequest;

/*
 * Returns a copy of the run `id`. Another user's run is reported as not found, unless `owner` is
 * nullptr.
 */
ProcessRun *runs_get(RunManager *runs, const char *owner, const char *id,
                     RunOutputRequest *output_request, GError **error);

/*
 * Stops the runs that match `process` and `id`, waits until they have ended, and returns their ids.
 * A nullptr owner, name or `id` matches any value.
 */
GStrv runs_stop(RunManager *runs, ProcessName process, const char *id);

/*
 * Stops runs that exceed their timeout, saves new output, and retries recording outcomes that
 * failed to be written.
 */
void runs_run_maintenance(RunManager *runs);
