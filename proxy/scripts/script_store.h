/*
 * proxy/scripts/script_store.h: deployed scripts, their versions and their triggers, in
 * processes.db.
 *
 * Each user has a separate namespace, so no user's code runs with another user's permissions.
 */
#pragma once

#include "common/storage/store.h"

typedef struct {
    const char *owner, *name;
} ProcessName;

/*
 * Parameter defaults are stored as triggers of kind TRIGGER_PARAMETER, with the subject NAME=VALUE.
 */
typedef enum {
    TRIGGER_SCHEDULE,
    TRIGGER_CHANGE,
    TRIGGER_ALERT,
    TRIGGER_PARAMETER,
    N_TRIGGER_KINDS
} TriggerKind;

typedef struct {
    int64_t id;
    char *owner, *name;
    TriggerKind kind;
    char *subject; /* A schedule, a dataset name or a watch name. */
    /* Progress of the trigger: the next scheduled time, a data fingerprint or an event cursor. */
    char *cursor;
} Trigger;

typedef struct {
    int64_t number, deployed_us, source_bytes;
} ScriptVersion;

/* Opens processes.db, which also contains the tables of process_run.h. */
[[nodiscard]] Store *script_store_open(const char *directory, GError **error);

/*
 * Stores `source` as a new version of `process`, unless `source` is identical to the latest
 * version.
 */
void script_store_add(Transaction *transaction, ProcessName process, const char *source);

/*
 * Checks that version `*version` of `process` exists, or fails with ERROR_NOT_FOUND. If `*version`
 * is zero, sets `*version` to the latest version number.
 */
bool script_store_find(Transaction *transaction, ProcessName process, int64_t *version,
                       GError **error);

/*
 * Resolves `*version` as script_store_find() does and returns the source code of that version. Free
 * the string with g_free().
 */
char *script_store_get_source(Transaction *transaction, ProcessName process, int64_t *version,
                              GError **error);

/*
 * script_store_list_names() returns the sorted script names of `owner`.
 * script_store_list_versions() returns the ScriptVersion entries of `process`, oldest first.
 */
GStrv script_store_list_names(Transaction *transaction, const char *owner);
GArray *script_store_list_versions(Transaction *transaction, ProcessName process);

/* Deletes the script with its versions, triggers and runs. */
void script_store_remove(Transaction *transaction, ProcessName process);

/*
 * Returns the triggers of `kind` as Trigger pointers, for `process` or, if `process.owner` is
 * nullptr, for all scripts.
 */
GPtrArray *script_store_list_triggers(Transaction *transaction, ProcessName process,
                                      TriggerKind kind);

/* Replaces the triggers of `kind` for `process`. An unchanged subject retains its cursor. */
void script_store_set_triggers(Transaction *transaction, ProcessName process, TriggerKind kind,
                               GStrv subjects, const GPtrArray *cursors);

/* Sets the cursor of `trigger`. Returns false if the trigger has been deleted. */
bool script_store_set_cursor(Transaction *transaction, const Trigger *trigger, const char *cursor);

static inline int64_t trigger_get_cursor_number(const Trigger *trigger)
{
    return trigger->cursor != nullptr ? g_ascii_strtoll(trigger->cursor, nullptr, 10) : 0;
}
