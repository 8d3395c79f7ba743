/* proxy/scripts/processes.h: the proxy's scripts (analytic processes), shared by its operations. */
#pragma once

#include "proxy/scripts/triggers.h"

typedef struct ScriptManager {
    ProcessLimits limits;
    Store *store;
    RunManager *runs;
    /* The fields below are private to processes.c. */
    const Proxy *proxy;
    TriggerDispatcher *triggers;
} ScriptManager;

/* Settings of the [processes] section. */
extern const Setting process_settings[];

/*
 * Reads the [processes] settings and opens the script store in `directory`. No script runs and
 * nothing is written until processes_start(), which requires a fully initialized `proxy`.
 */
[[nodiscard]] ScriptManager *processes_open(const Proxy *proxy, ConfigFile *file,
                                            const char *directory, GError **error);
bool processes_start(ScriptManager *processes, GError **error);

/*
 * processes_stop() stops the triggers and must be called before the job queue is freed.
 * processes_free() must be called after the queue is freed. Both functions accept nullptr.
 */
void processes_stop(ScriptManager *processes);
void processes_free(ScriptManager *processes);

/*
 * For each TriggerKind, the new list of trigger subjects, or nullptr to leave the triggers of that
 * kind unchanged.
 */
typedef struct {
    GStrv subjects[N_TRIGGER_KINDS];
} TriggerSpec;

/*
 * Validates the script and its triggers and stores them atomically. `source` is nullptr to change
 * only the triggers.
 */
bool processes_deploy(ScriptManager *processes, ProcessName process, const char *source,
                      const TriggerSpec *trigger_spec, Budget *budget, GError **error);

/*
 * processes_remove() deletes one script, and processes_remove_all() deletes all scripts of `owner`.
 * Both functions also stop the active runs of the deleted scripts.
 */
bool processes_remove(ScriptManager *processes, ProcessName process, GError **error);
bool processes_remove_all(ScriptManager *processes, const char *owner, GError **error);
