#include "proxy/scripts/process_run.h"

#include "common/base/error.h"
#include "common/formats/escape.h"
#include "common/query/query.h"

#define PARAMETER_SEPARATOR "\x1f"
#define SELECT_RUNS_WHERE                                                                          \
    "SELECT id, owner, name, version, kind, cause, details, parameters, priority, submitted_us,"   \
    "  state, started_us, ended_us, problem_code, problem FROM run WHERE "

enum { MAX_PARAMETERS = 100, MAX_PARAMETER_BYTES = 4096 };

ProcessRun *process_run_copy(const ProcessRun *run)
{
    ProcessRun *copy = g_memdup2(run, sizeof *run);
    copy->id = g_strdup(run->id);
    copy->owner = g_strdup(run->owner);
    copy->name = g_strdup(run->name);
    copy->trigger_kind = g_strdup(run->trigger_kind);
    copy->cause = g_strdup(run->cause);
    copy->trigger_details = g_strdup(run->trigger_details);
    copy->parameters = g_strdupv(run->parameters);
    copy->failure = run->failure != nullptr ? g_error_copy(run->failure) : nullptr;
    return copy;
}

void process_run_free(ProcessRun *run)
{
    if (run == nullptr)
        return;
    g_free(run->id);
    g_free(run->owner);
    g_free(run->name);
    g_free(run->trigger_kind);
    g_free(run->cause);
    g_free(run->trigger_details);
    g_strfreev(run->parameters);
    g_clear_error(&run->failure);
    g_free(run);
}

/* Returns whether `parameters` contains a NAME=VALUE string with the same name as `parameter`. */
static bool has_parameter(char *const *parameters, const char *parameter)
{
    for (; parameters != nullptr && *parameters != nullptr; parameters++) {
        if (strncmp(*parameters, parameter, strcspn(parameter, "=") + 1) == 0)
            return true;
    }
    return false;
}

bool process_run_check_parameters(GStrv parameters, GError **error)
{
    if (g_strv_length(parameters) > MAX_PARAMETERS)
        return error_set(error, ERROR_BAD_REQUEST, "the request exceeds the limit of %d parameters",
                         MAX_PARAMETERS);
    for (GStrv iter = parameters; *iter != nullptr; iter++) {
        if (strlen(*iter) > MAX_PARAMETER_BYTES || **iter == '=' || strchr(*iter, '=') == nullptr ||
            strstr(*iter, PARAMETER_SEPARATOR) != nullptr || !g_utf8_validate(*iter, -1, nullptr))
            return error_set(
                error, ERROR_BAD_REQUEST,
                "a parameter must be a name and a value, in at most %d bytes of UTF-8 text",
                MAX_PARAMETER_BYTES);
        if (has_parameter(iter + 1, *iter))
            return error_set(error, ERROR_BAD_REQUEST, "the parameter %.*s is specified twice",
                             (int)strcspn(*iter, "="), *iter);
    }
    return true;
}

char *process_run_format_metadata(const ProcessRun *run)
{
    GString *out = g_string_new("{\"questions\": [");
    for (QueryKind query_kind = 0; query_kind < N_QUERY_KINDS; query_kind++)
        escape_json(g_string_append(out, query_kind > 0 ? ", " : ""),
                    pattern_types[query_kind]->name);
    escape_json(g_string_append(out, "], \"run\": {\"id\": "), run->id);
    escape_json(g_string_append(out, ", \"owner\": "), run->owner);
    escape_json(g_string_append(out, ", \"process\": "), run->name);
    g_string_append_printf(out, ", \"version\": %" G_GINT64_FORMAT "}", run->version);
    escape_json(g_string_append(out, ", \"trigger\": {\"kind\": "), run->trigger_kind);
    g_string_append_printf(out, "%s}, \"params\": {", run->trigger_details);
    for (GStrv iter = run->parameters; *iter != nullptr; iter++) {
        g_auto(GStrv) pair = g_strsplit(*iter, "=", 2);
        escape_json(g_string_append(out, iter > run->parameters ? ", " : ""), pair[0]);
        escape_json(g_string_append(out, ": "), pair[1]);
    }
    return g_string_free(g_string_append(out, "}}"), FALSE);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void add_default_parameters(Transaction *transaction, ProcessRun *run)
{
    g_autoptr(GPtrArray) default_parameters = script_store_list_triggers(
        transaction, (ProcessName){run->owner, run->name}, TRIGGER_PARAMETER);
    g_autoptr(GStrvBuilder) merged_parameters = g_strv_builder_new();
    if (run->parameters != nullptr)
        g_strv_builder_addv(merged_parameters, (const char **)run->parameters);
    for (guint i = 0; i < default_parameters->len; i++) {
        const char *parameter = ((const Trigger *)default_parameters->pdata[i])->subject;
        if (!has_parameter(run->parameters, parameter))
            g_strv_builder_add(merged_parameters, parameter);
    }
    g_strfreev(run->parameters);
    run->parameters = g_strv_builder_end(merged_parameters);
    qsort(run->parameters, g_strv_length(run->parameters), sizeof *run->parameters,
          compare_strings);
}

bool process_run_insert(Transaction *transaction, ProcessRun *run, GError **error)
{
    if (!script_store_find(transaction, (ProcessName){run->owner, run->name}, &run->version, error))
        return false;
    add_default_parameters(transaction, run);
    g_autofree char *parameters = g_strjoinv(PARAMETER_SEPARATOR, run->parameters);
    store_execute_sql(
        transaction,
        "INSERT INTO run VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, NULL, NULL, '')",
        "tttittttiii", run->id, run->owner, run->name, run->version, run->trigger_kind, run->cause,
        run->trigger_details, parameters, (int64_t)run->priority, run->submitted_us,
        (int64_t)run->state);
    return store_check_status(transaction, error);
}

bool process_run_update(Transaction *transaction, const ProcessRun *run)
{
    const GError *failure = run->failure;
    return store_execute_sql(
               transaction,
               "UPDATE run SET state = ?, started_us = ?, ended_us = ?, problem_code = ?,"
               "  problem = ? WHERE id = ? RETURNING 1",
               "iiittt", (int64_t)run->state, run->started_us, run->ended_us,
               failure != nullptr ? error_get_code_name(failure) : nullptr,
               failure != nullptr ? failure->message : nullptr, run->id) == 1;
}

void process_run_set_output(Transaction *transaction, const char *id, const char *output)
{
    store_execute_sql(transaction, "UPDATE run SET output = ? WHERE id = ?", "tt", output, id);
}

void process_run_prune(Transaction *transaction, ProcessName process, uint64_t retained_count)
{
    store_execute_sql(
        transaction,
        "DELETE FROM run WHERE rowid IN (SELECT rowid FROM run WHERE owner = ? AND name = ?"
        "  AND ended_us > 0 ORDER BY ended_us DESC LIMIT -1 OFFSET ?)",
        "tti", process.owner, process.name, (int64_t)MIN(retained_count, INT64_MAX));
}

static GPtrArray *read_runs(Transaction *transaction, sqlite3_stmt *rows)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)process_run_free);
    while (store_next_row(transaction, rows)) {
        ProcessRun run = {.id = g_strdup(store_get_text(rows, 0)),
                          .owner = g_strdup(store_get_text(rows, 1)),
                          .name = g_strdup(store_get_text(rows, 2)),
                          .version = sqlite3_column_int64(rows, 3),
                          .trigger_kind = g_strdup(store_get_text(rows, 4)),
                          .cause = g_strdup(store_get_text(rows, 5)),
                          .trigger_details = g_strdup(store_get_text(rows, 6)),
                          .parameters =
                              g_strsplit(store_get_text(rows, 7), PARAMETER_SEPARATOR, -1),
                          .priority = sqlite3_column_int(rows, 8),
                          .submitted_us = sqlite3_column_int64(rows, 9),
                          .state = MIN((unsigned)sqlite3_column_int(rows, 10), JOB_CANCELLED),
                          .started_us = sqlite3_column_int64(rows, 11),
                          .ended_us = sqlite3_column_int64(rows, 12)};
        if (store_get_text(rows, 14) != nullptr)
            error_set(&run.failure, error_code_from_name(store_get_text(rows, 13)), "%s",
                      store_get_text(rows, 14));
        g_ptr_array_add(runs, g_memdup2(&run, sizeof run));
    }
    return runs;
}

static ProcessRun *read_first_run(Transaction *transaction, sqlite3_stmt *rows)
{
    g_autoptr(GPtrArray) runs = read_runs(transaction, rows);
    return runs->len > 0 ? g_ptr_array_steal_index(runs, 0) : nullptr;
}

ProcessRun *process_run_find(Transaction *transaction, const char *owner, const char *id,
                             const char **output)
{
    ProcessRun *run = read_first_run(
        transaction,
        store_query(transaction, SELECT_RUNS_WHERE "id = ? AND owner = coalesce(?, owner)", "tt",
                    id, owner));
    sqlite3_stmt *rows = store_query(transaction, "SELECT output FROM run WHERE id = ?", "t", id);
    *output = run != nullptr && store_next_row(transaction, rows) ? store_get_text(rows, 0) : "";
    if (*output == nullptr)
        store_record_status(transaction, SQLITE_NOMEM);
    return run;
}

GPtrArray *process_run_list(Transaction *transaction, ProcessName process)
{
    return read_runs(transaction,
                     store_query(transaction,
                                 SELECT_RUNS_WHERE
                                 "owner = coalesce(?1, owner) AND name = coalesce(?2, name)"
                                 " ORDER BY rowid",
                                 "tt", process.owner, process.name));
}

GPtrArray *process_run_list_unfinished(Transaction *transaction)
{
    return read_runs(transaction,
                     store_query(transaction, SELECT_RUNS_WHERE "ended_us = 0 ORDER BY rowid", ""));
}

ProcessRun *process_run_find_latest(Transaction *transaction, ProcessName process)
{
    return read_first_run(transaction,
                          store_query(transaction,
                                      SELECT_RUNS_WHERE
                                      "owner = ? AND name = ? ORDER BY submitted_us DESC LIMIT 1",
                                      "tt", process.owner, process.name));
}
