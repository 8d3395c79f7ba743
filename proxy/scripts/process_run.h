/* proxy/scripts/process_run.h: one run of a script, in memory and in processes.db. */
#pragma once

#include "proxy/jobs/job.h"
#include "proxy/scripts/script_store.h"

typedef struct {
    char *id, *owner, *name;
    int64_t version;
    /* The kind of trigger that started the run: "demand", "schedule", "change" or "alert". */
    char *trigger_kind;
    char *cause; /* Human-readable cause: the scheduled time, the dataset or the alert. */
    /* Trigger details for the script: JSON object members, each preceded by a comma. */
    char *trigger_details;
    GStrv parameters; /* NAME=VALUE strings, sorted by name. */
    int priority;
    JobState state;
    /*
     * Submission, start and end times in microseconds since the Unix epoch. Each time is zero until
     * the event occurs.
     */
    int64_t submitted_us, started_us, ended_us;
    GError *failure;
} ProcessRun;

[[nodiscard]] ProcessRun *process_run_copy(const ProcessRun *run);
void process_run_free(ProcessRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessRun, process_run_free)

/* Validates NAME=VALUE `parameters`, whose names must be distinct. Fails with ERROR_BAD_REQUEST. */
bool process_run_check_parameters(GStrv parameters, GError **error);

/* Returns the run's metadata for the script, as JSON. Free it with g_free(). */
char *process_run_format_metadata(const ProcessRun *run);

/*
 * Inserts `run`, after resolving a zero version to the latest and adding defaults for missing
 * parameters.
 */
bool process_run_insert(Transaction *transaction, ProcessRun *run, GError **error);

/*
 * Writes the state, start and end times and error of `run`. Returns false if the run's script has
 * been removed.
 */
bool process_run_update(Transaction *transaction, const ProcessRun *run);
void process_run_set_output(Transaction *transaction, const char *id, const char *output);

/* Deletes the finished runs of `process`, except the latest `retained_count`. */
void process_run_prune(Transaction *transaction, ProcessName process, uint64_t retained_count);

/*
 * Returns the run `id` of `owner`, or nullptr if there is no such run. A nullptr `owner` matches
 * any owner. `*output` is borrowed from `transaction`.
 */
ProcessRun *process_run_find(Transaction *transaction, const char *owner, const char *id,
                             const char **output);

/*
 * Returns the runs of `process` as ProcessRun pointers, oldest first. A nullptr `process.owner` or
 * `process.name` matches any value.
 */
GPtrArray *process_run_list(Transaction *transaction, ProcessName process);
GPtrArray *process_run_list_unfinished(Transaction *transaction);

/* Returns the most recently submitted run of `process`, or nullptr. */
ProcessRun *process_run_find_latest(Transaction *transaction, ProcessName process);
