#include "proxy/scripts/script_store.h"

#include <string.h>

#include "common/base/error.h"

#define PROCESS_FOREIGN_KEY "FOREIGN KEY (owner, name) REFERENCES process ON DELETE CASCADE"

static const StoreSchema processes_schema = {
    .name = "processes",
    .format = 1,
    .create_sql =
        "CREATE TABLE process (owner TEXT, name TEXT, PRIMARY KEY (owner, name));"
        "CREATE TABLE script (owner TEXT, name TEXT, version INTEGER,"
        "  deployed_us INTEGER NOT NULL, bytes INTEGER NOT NULL, source TEXT NOT NULL,"
        "  PRIMARY KEY (owner, name, version), " PROCESS_FOREIGN_KEY ");"
        "CREATE TABLE cause (id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT, name TEXT,"
        "  kind INTEGER NOT NULL, subject TEXT NOT NULL, mark TEXT,"
        "  UNIQUE (owner, name, kind, subject), " PROCESS_FOREIGN_KEY ");"
        "CREATE TABLE run (id TEXT PRIMARY KEY, owner TEXT, name TEXT,"
        "  version INTEGER NOT NULL, kind TEXT NOT NULL, cause TEXT NOT NULL,"
        "  details TEXT NOT NULL, parameters TEXT NOT NULL, priority INTEGER NOT NULL,"
        "  submitted_us INTEGER NOT NULL, state INTEGER NOT NULL, started_us INTEGER,"
        "  ended_us INTEGER, problem_code TEXT, problem TEXT, output TEXT, " PROCESS_FOREIGN_KEY
        ");"
        "CREATE INDEX run_of_process ON run (owner, name, submitted_us);",
    .is_durable = true,
};

Store *script_store_open(const char *directory, GError **error)
{
    return store_open(directory, &processes_schema, error);
}

static int64_t get_latest_version(Transaction *transaction, ProcessName process)
{
    return store_execute_sql(transaction,
                             "SELECT max(version) FROM script WHERE owner = ? AND name = ?", "tt",
                             process.owner, process.name);
}

void script_store_add(Transaction *transaction, ProcessName process, const char *source)
{
    store_execute_sql(transaction, "INSERT OR IGNORE INTO process VALUES (?, ?)", "tt",
                      process.owner, process.name);
    store_execute_sql(
        transaction,
        "INSERT INTO script SELECT ?1, ?2, ?3 + 1, ?4, ?5, ?6 WHERE NOT EXISTS (SELECT 1"
        "  FROM script WHERE owner = ?1 AND name = ?2 AND version = ?3 AND source = ?6)",
        "ttiiit", process.owner, process.name, get_latest_version(transaction, process),
        g_get_real_time(), (int64_t)strlen(source), source);
}

bool script_store_find(Transaction *transaction, ProcessName process, int64_t *version,
                       GError **error)
{
    int64_t latest_version = get_latest_version(transaction, process);
    if (!store_check_status(transaction, error))
        return false;
    if (latest_version == 0)
        return error_set(error, ERROR_NOT_FOUND,
                         "script \"%.100s\" is not deployed; see `fedmine process list`",
                         process.name);
    *version = *version != 0 ? *version : latest_version;
    return (*version >= 1 && *version <= latest_version) ||
           error_set(error, ERROR_NOT_FOUND,
                     "the requested version does not exist; script %s has only versions 1 to "
                     "%" G_GINT64_FORMAT,
                     process.name, latest_version);
}

char *script_store_get_source(Transaction *transaction, ProcessName process, int64_t *version,
                              GError **error)
{
    if (!script_store_find(transaction, process, version, error))
        return nullptr;
    sqlite3_stmt *row = store_query(
        transaction, "SELECT source FROM script WHERE owner = ? AND name = ? AND version = ?",
        "tti", process.owner, process.name, *version);
    g_autofree char *source =
        g_strdup(store_next_row(transaction, row) ? store_get_text(row, 0) : "");
    store_next_row(transaction, row);
    return store_check_status(transaction, error) ? g_steal_pointer(&source) : nullptr;
}

GStrv script_store_list_names(Transaction *transaction, const char *owner)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT name FROM process WHERE owner = ? ORDER BY name", "t", owner);
    while (store_next_row(transaction, rows))
        g_strv_builder_add(names, store_get_text(rows, 0));
    return g_strv_builder_end(names);
}

GArray *script_store_list_versions(Transaction *transaction, ProcessName process)
{
    GArray *versions = g_array_new(FALSE, FALSE, sizeof(ScriptVersion));
    sqlite3_stmt *rows = store_query(transaction,
                                     "SELECT version, deployed_us, bytes FROM script"
                                     "  WHERE owner = ? AND name = ? ORDER BY version",
                                     "tt", process.owner, process.name);
    while (store_next_row(transaction, rows)) {
        ScriptVersion version = {sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1),
                                 sqlite3_column_int64(rows, 2)};
        g_array_append_val(versions, version);
    }
    return versions;
}

void script_store_remove(Transaction *transaction, ProcessName process)
{
    store_execute_sql(transaction, "DELETE FROM process WHERE owner = ? AND name = ?", "tt",
                      process.owner, process.name);
}

static void trigger_free(void *pointer)
{
    Trigger *trigger = pointer;
    g_free(trigger->owner);
    g_free(trigger->name);
    g_free(trigger->subject);
    g_free(trigger->cursor);
    g_free(trigger);
}

GPtrArray *script_store_list_triggers(Transaction *transaction, ProcessName process,
                                      TriggerKind kind)
{
#define SELECT_TRIGGERS "SELECT id, owner, name, subject, mark FROM cause WHERE kind = ?"
    GPtrArray *triggers = g_ptr_array_new_with_free_func(trigger_free);
    sqlite3_stmt *rows =
        process.owner == nullptr
            ? store_query(transaction, SELECT_TRIGGERS " ORDER BY id", "i", (int64_t)kind)
            : store_query(transaction, SELECT_TRIGGERS " AND owner = ? AND name = ? ORDER BY id",
                          "itt", (int64_t)kind, process.owner, process.name);
    while (store_next_row(transaction, rows)) {
        Trigger trigger = {.id = sqlite3_column_int64(rows, 0),
                           .owner = g_strdup(store_get_text(rows, 1)),
                           .name = g_strdup(store_get_text(rows, 2)),
                           .kind = kind,
                           .subject = g_strdup(store_get_text(rows, 3)),
                           .cursor = g_strdup(store_get_text(rows, 4))};
        g_ptr_array_add(triggers, g_memdup2(&trigger, sizeof trigger));
    }
    return triggers;
}

void script_store_set_triggers(Transaction *transaction, ProcessName process, TriggerKind kind,
                               GStrv subjects, const GPtrArray *cursors)
{
    g_autoptr(GPtrArray) old_triggers = script_store_list_triggers(transaction, process, kind);
    for (guint i = 0; i < old_triggers->len; i++) {
        const Trigger *trigger = old_triggers->pdata[i];
        if (!g_strv_contains((const char *const *)subjects, trigger->subject))
            store_execute_sql(transaction, "DELETE FROM cause WHERE id = ?", "i", trigger->id);
    }
    for (guint i = 0; subjects[i] != nullptr; i++)
        store_execute_sql(transaction, "INSERT OR IGNORE INTO cause VALUES (NULL, ?, ?, ?, ?, ?)",
                          "ttitt", process.owner, process.name, (int64_t)kind, subjects[i],
                          cursors->pdata[i]);
}

bool script_store_set_cursor(Transaction *transaction, const Trigger *trigger, const char *cursor)
{
    return store_execute_sql(transaction, "UPDATE cause SET mark = ? WHERE id = ? RETURNING 1",
                             "ti", cursor, trigger->id) == 1;
}
