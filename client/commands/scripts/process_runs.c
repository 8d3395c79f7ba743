#include "client/commands/scripts/process_runs.h"

#include <stdio.h>

#include "client/cli/options.h"
#include "client/commands/scripts/script_arguments.h"
#include "common/base/error.h"

enum { POLL_TIMEOUT_S = 20 };

static bool print_runs(Session *session, const struct fm__ProcessRun *runs, int n_runs,
                       GError **error)
{
    static const DataTableColumn columns[] = {{"id", CELL_TYPE_TEXT},
                                              {"name", CELL_TYPE_TEXT},
                                              {"version", CELL_TYPE_NUMBER},
                                              {"state", CELL_TYPE_TEXT},
                                              {"trigger", CELL_TYPE_TEXT},
                                              {"submitted", CELL_TYPE_TEXT},
                                              {"started", CELL_TYPE_TEXT},
                                              {"ended", CELL_TYPE_TEXT},
                                              {"parameters", CELL_TYPE_ITEMS},
                                              {"cause", CELL_TYPE_TEXT},
                                              {"problem", CELL_TYPE_TEXT},
                                              {"owner", CELL_TYPE_TEXT},
                                              {0}};
    g_autoptr(DataTable) table = data_table_new("runs", columns, session->budget);
    for (int i = 0; i < n_runs; i++) {
        const struct fm__ProcessRun *run = &runs[i];
        data_table_add_text(table, run->id);
        data_table_add_text(table, run->name);
        data_table_add_integer(table, (uint64_t)run->version);
        data_table_add_text(table, run->state);
        data_table_add_text(table, run->trigger);
        data_table_add_time(table, &run->submitted);
        data_table_add_time(table, run->started);
        data_table_add_time(table, run->ended);
        script_arguments_add_parameters(table, run->parameter, run->__sizeparameter);
        data_table_add_text(table, run->cause);
        data_table_add_text(table, run->problem);
        data_table_add_text(table, run->owner);
    }
    return session_print_table(session, table, error);
}

static bool check_run_outcome(const struct fm__ProcessRun *run, const char *id, GError **error)
{
    if (run->problem != nullptr && run->problemCode != nullptr)
        return error_set(error, error_code_from_name(run->problemCode), "run %s failed: %s", id,
                         run->problem);
    return g_strcmp0(run->state, "done") == 0 ||
           error_set(error, ERROR_CANCELLED, "run %s was stopped", id);
}

/*
 * Writes the output of run `id` to the session's output as the run produces it. Fails if the run
 * fails or is stopped.
 */
static bool follow_run_output(Session *session, const char *id, GError **error)
{
    LONG64 offset = 0;
    while (session_begin_call(session, error)) {
        struct _fm__GetProcessRun request = {soap_types_copy_string(session->soap, id), &offset,
                                             &(int){POLL_TIMEOUT_S}};
        const struct _fm__GetProcessRunResponse *response =
            SESSION_CALL(session, GetProcessRun, &request, error);
        if (response == nullptr || !script_arguments_require_field(response->run, error) ||
            !script_arguments_require_field(response->output, error) ||
            !byte_sink_write_string(output_get_sink(session->output), response->output, error))
            return false;
        if (response->run->ended != nullptr)
            return check_run_outcome(response->run, id, error);
        offset = response->nextOffset;
    }
    return false;
}

/* Stops run `id` after Ctrl-C. Uses a new budget, because the session's budget is cancelled. */
static void stop_interrupted_run(Session *session, const char *id)
{
    g_clear_pointer(&session->call, client_call_free);
    budget_unref(session->budget);
    session->budget = budget_new(0, 0);
    if (session_begin_call(session, nullptr))
        SESSION_CALL(session, StopProcess,
                     &(struct _fm__StopProcess){.id = soap_types_copy_string(session->soap, id)},
                     nullptr);
}

bool process_runs_start(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    struct _fm__RunProcess request = {0};
    int64_t priority = 0;
    if (!session_parse_integer("priority", options_get_value(arguments, "priority"), INT32_MIN,
                               &priority, error) ||
        !script_arguments_start_session(&session, arguments, "one process name", error) ||
        !script_arguments_parse_name(session.soap, arguments->operands[0], &request.name,
                                     &request.version, error) ||
        !script_arguments_parse_parameters(session.soap, arguments, &request.parameter,
                                           &request.__sizeparameter, error))
        return false;
    request.priority = &(int){(int)priority};
    const struct _fm__RunProcessResponse *response =
        SESSION_CALL(&session, RunProcess, &request, error);
    if (response == nullptr || !script_arguments_require_field(response->run, error) ||
        !script_arguments_require_field(response->run->id, error))
        return false;
    g_autofree char *id = g_strdup(response->run->id);
    if (options_get_value(arguments, "submit") != nullptr) {
        puts(id);
        return true;
    }
    bool ok = follow_run_output(&session, id, error);
    if (budget_is_stopped(session.budget))
        stop_interrupted_run(&session, id);
    return ok;
}

static const struct _fm__ListProcessRunsResponse *list_runs(Session *session, const char *owner,
                                                            const char *argument, GError **error)
{
    struct _fm__ListProcessRuns request = {.owner = (char *)owner};
    return argument == nullptr || script_arguments_parse_name(session->soap, argument,
                                                              &request.name, nullptr, error)
               ? SESSION_CALL(session, ListProcessRuns, &request, error)
               : nullptr;
}

bool process_runs_list_history(const Arguments *arguments, GError **error)
{
    if (arguments->n_operands > 1)
        return error_set(error, ERROR_BAD_REQUEST, "expected at most one process name");
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    const struct _fm__ListProcessRunsResponse *response =
        list_runs(&session, options_get_value(arguments, "owner"),
                  arguments->n_operands > 0 ? arguments->operands[0] : nullptr, error);
    return response != nullptr && print_runs(&session, response->run, response->__sizerun, error);
}

/*
 * Returns whether `argument` has the form of a run id (12 hexadecimal digits). A script whose name
 * has this form must be specified as NAME.lua.
 */
static bool is_run_id(const char *argument)
{
    return g_regex_match_simple("^[0-9a-f]{12}$", argument, 0, 0);
}

bool process_runs_show_output(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!script_arguments_start_session(&session, arguments, "a process name or a run id", error))
        return false;
    const char *argument = arguments->operands[0];
    if (is_run_id(argument))
        return follow_run_output(&session, argument, error);
    const struct _fm__ListProcessRunsResponse *response =
        list_runs(&session, nullptr, argument, error);
    if (response == nullptr)
        return false;
    if (response->__sizerun == 0)
        return error_set(error, ERROR_NOT_FOUND, "process %s has no runs", argument);
    g_autofree char *id = g_strdup(response->run[response->__sizerun - 1].id);
    return script_arguments_require_field(id, error) && follow_run_output(&session, id, error);
}

bool process_runs_stop(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    struct _fm__StopProcess request = {.owner = (char *)options_get_value(arguments, "owner")};
    if (!script_arguments_start_session(&session, arguments, "a process name or a run id", error))
        return false;
    const char *argument = arguments->operands[0];
    const struct _fm__StopProcessResponse *response =
        script_arguments_parse_name(session.soap, argument,
                                    is_run_id(argument) ? &request.id : &request.name, nullptr,
                                    error)
            ? SESSION_CALL(&session, StopProcess, &request, error)
            : nullptr;
    return response != nullptr && print_runs(&session, response->run, response->__sizerun, error);
}
