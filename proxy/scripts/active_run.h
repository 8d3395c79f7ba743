/*
 * proxy/scripts/active_run.h: a script run from its start until its outcome is recorded, and the
 * state shared with runs.c.
 */
#pragma once

#include <pthread.h>

#include "proxy/scripts/process_limits.h"
#include "proxy/scripts/process_run.h"
#include "proxy/soap/proxy.h"

/*
 * A script run whose outcome is not yet persisted. Only the executing thread modifies the `run`
 * field.
 */
typedef struct {
    ProcessRun *run;
    /*
     * The script's output text. `output.size` excludes the NUL terminator, for which capacity is
     * always reserved.
     */
    Buffer output;
    Budget *budget; /* The run's budget while the run is executing, otherwise nullptr. */
    int64_t start_us;
    /*
     * Monotonic time at which the output was last written to disk. `output_saved_bytes` is the
     * output size at that time.
     */
    int64_t output_saved_us;
    size_t output_saved_bytes;
    bool is_resumed; /* Whether the run was queued before the proxy started. */
    bool is_stopping;
    /*
     * Whether the start of the run has been committed to disk, so that the script may have had side
     * effects.
     */
    bool has_started;
    /* Whether the run has ended but writing its outcome failed; runs_run_maintenance() retries. */
    bool is_record_pending;
} ActiveRun;

struct RunManager {
    const Proxy *proxy;
    Store *store;
    const ProcessLimits *limits;
    int64_t retry_deadline_us;

    pthread_mutex_t lock; /* Protects `active_runs` and its entries. */
    pthread_cond_t state_condition;
    GHashTable *active_runs; /* Maps run ids to ActiveRun. */
};

static inline const char *active_run_get_output(const ActiveRun *active_run)
{
    return active_run->output.data != nullptr ? (const char *)active_run->output.data : "";
}

/*
 * Executes the run `id`. This function is a queue task callback; `context` points to the `struct
 * Runs`.
 */
void active_run_execute(void *context, const char *id, Budget *budget);

/*
 * Sets the final state of `active_run` from `failure`, then logs and records the outcome. Takes
 * ownership of `active_run` and `failure`. The caller must not hold `runs->lock`.
 */
void active_run_finish(struct RunManager *runs, ActiveRun *active_run, GError *failure);

/*
 * Writes the outcome of `active_run` to the store and frees `active_run`, or sets
 * `is_record_pending` if the write fails. The caller must not hold `runs->lock`.
 */
void active_run_record_outcome(struct RunManager *runs, ActiveRun *active_run);

/* Returns a new error for a run interrupted by the proxy's shutdown. */
GError *active_run_new_interrupt_error(void);
