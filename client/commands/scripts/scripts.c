#include "client/commands/scripts/scripts.h"

#include "client/cli/options.h"
#include "client/commands/scripts/script_arguments.h"
#include "common/base/error.h"
#include "common/text/text_file.h"

/*
 * One byte more than the maximum script size that the proxy accepts, so that an oversized script
 * fails with the proxy's size limit error.
 */
enum { MAX_READ_BYTES = (1 << 20) + 1 };

static bool print_processes(Session *session, const struct fm__Process *processes, int n_processes,
                            GError **error)
{
    static const DataTableColumn columns[] = {{"name", CELL_TYPE_TEXT},
                                              {"version", CELL_TYPE_NUMBER},
                                              {"deployed", CELL_TYPE_TEXT},
                                              {"schedule", CELL_TYPE_ITEMS},
                                              {"on_change", CELL_TYPE_ITEMS},
                                              {"on_alert", CELL_TYPE_ITEMS},
                                              {"parameters", CELL_TYPE_ITEMS},
                                              {"next_run", CELL_TYPE_TEXT},
                                              {"last_run", CELL_TYPE_TEXT},
                                              {"last_state", CELL_TYPE_TEXT},
                                              {0}};
    g_autoptr(DataTable) table = data_table_new("processes", columns, session->budget);
    for (int i = 0; i < n_processes; i++) {
        if (!script_arguments_require_field(processes, error) ||
            !script_arguments_require_field(processes[i].triggers, error))
            return false;
        const struct fm__Process *process = &processes[i];
        const struct fm__ProcessTriggers *triggers = process->triggers;
        data_table_add_text(table, process->name);
        data_table_add_integer(table, (uint64_t)process->version);
        data_table_add_time(table, &process->deployed);
        session_add_strings(table, DATA_TABLE_ITEM_SEPARATOR, triggers->schedule,
                            triggers->__sizeschedule);
        session_add_strings(table, DATA_TABLE_ITEM_SEPARATOR, triggers->onChange,
                            triggers->__sizeonChange);
        session_add_strings(table, DATA_TABLE_ITEM_SEPARATOR, triggers->onAlert,
                            triggers->__sizeonAlert);
        script_arguments_add_parameters(table, triggers->parameter, triggers->__sizeparameter);
        data_table_add_time(table, process->nextRun);
        data_table_add_time(table,
                            process->lastRun != nullptr ? &process->lastRun->submitted : nullptr);
        data_table_add_text(table, process->lastRun != nullptr ? process->lastRun->state : nullptr);
    }
    return session_print_table(session, table, error);
}

static char **copy_option_values(struct soap *soap, const Arguments *arguments, const char *option,
                                 int *n_values)
{
    g_auto(GStrv) values = options_get_values(arguments, option);
    return soap_types_copy_strings(soap, values, g_strv_length(values), n_values);
}

static bool read_triggers(struct soap *soap, const Arguments *arguments,
                          struct fm__ProcessTriggers *triggers, enum xsd__boolean *should_clear,
                          GError **error)
{
    *should_clear = soap_types_from_bool(options_get_value(arguments, "clear") != nullptr);
    triggers->schedule = copy_option_values(soap, arguments, "schedule", &triggers->__sizeschedule);
    triggers->onChange =
        copy_option_values(soap, arguments, "on-change", &triggers->__sizeonChange);
    triggers->onAlert = copy_option_values(soap, arguments, "on-alert", &triggers->__sizeonAlert);
    return script_arguments_parse_parameters(soap, arguments, &triggers->parameter,
                                             &triggers->__sizeparameter, error);
}

/*
 * Reads a script. Rejects content that SOAP would not transmit unchanged, such as Lua bytecode or
 * text that is not UTF-8.
 */
static char *read_script_source(Session *session, const char *path, GError **error)
{
    g_autoptr(TextFile) file = text_file_open(path, path, (TextOptions){0}, session->budget, error);
    g_autoptr(GString) text =
        file != nullptr ? text_file_peek(file, file->begin, MAX_READ_BYTES, error) : nullptr;
    if (text == nullptr)
        return nullptr;
    char *source = soap_types_copy_string(session->soap, text->str);
    size_t valid_length = 0;
    while (source[valid_length] != '\0' && source[valid_length] == text->str[valid_length])
        valid_length++;
    if (valid_length == text->len || text->len == MAX_READ_BYTES)
        return source;
    error_set(error, ERROR_BAD_DATA,
              "the script is not valid UTF-8; save its source in that encoding");
    text_file_add_error_location(file, file->begin + valid_length, error);
    return nullptr;
}

bool scripts_deploy(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!script_arguments_start_session(&session, arguments, "one script, as NAME.lua", error))
        return false;
    const char *path = arguments->operands[0];
    const char *name = options_get_value(arguments, "name");
    if (name == nullptr && g_str_equal(path, "-"))
        return error_set(error, ERROR_BAD_REQUEST, "a script on standard input requires --name");
    g_autofree char *file_name = g_path_get_basename(path);
    struct fm__ProcessTriggers triggers = {0};
    enum xsd__boolean should_clear = xsd__boolean__false_;
    struct _fm__DeployProcess request = {.source = read_script_source(&session, path, error),
                                         .triggers = &triggers,
                                         .clear = &should_clear};
    if (request.source == nullptr ||
        !read_triggers(session.soap, arguments, &triggers, &should_clear, error) ||
        !script_arguments_parse_name(session.soap, name != nullptr ? name : file_name,
                                     &request.name, nullptr, error))
        return false;
    const struct _fm__DeployProcessResponse *response =
        SESSION_CALL(&session, DeployProcess, &request, error);
    return response != nullptr && print_processes(&session, response->process, 1, error);
}

static bool open_process_session(Session *session, const Arguments *arguments, char **name,
                                 LONG64 **version, GError **error)
{
    return script_arguments_start_session(session, arguments, "one process name", error) &&
           script_arguments_parse_name(session->soap, arguments->operands[0], name, version, error);
}

bool scripts_set_triggers(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    struct fm__ProcessTriggers triggers = {0};
    enum xsd__boolean should_clear = xsd__boolean__false_;
    struct _fm__SetProcessTriggers request = {.triggers = &triggers, .clear = &should_clear};
    if (!open_process_session(&session, arguments, &request.name, nullptr, error) ||
        !read_triggers(session.soap, arguments, &triggers, &should_clear, error))
        return false;
    const struct _fm__SetProcessTriggersResponse *response =
        SESSION_CALL(&session, SetProcessTriggers, &request, error);
    return response != nullptr && print_processes(&session, response->process, 1, error);
}

bool scripts_list(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    struct _fm__ListProcesses request;
    const struct _fm__ListProcessesResponse *response =
        SESSION_CALL(&session, ListProcesses, &request, error);
    return response != nullptr &&
           print_processes(&session, response->process, response->__sizeprocess, error);
}

static const struct _fm__GetProcessResponse *get_process(Session *session,
                                                         const Arguments *arguments, GError **error)
{
    struct _fm__GetProcess request = {0};
    return open_process_session(session, arguments, &request.name, &request.version, error)
               ? SESSION_CALL(session, GetProcess, &request, error)
               : nullptr;
}

bool scripts_fetch(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    const struct _fm__GetProcessResponse *response = get_process(&session, arguments, error);
    return response != nullptr && script_arguments_require_field(response->source, error) &&
           byte_sink_write_string(output_get_sink(session.output), response->source, error);
}

bool scripts_list_versions(const Arguments *arguments, GError **error)
{
    static const DataTableColumn columns[] = {{"version", CELL_TYPE_NUMBER},
                                              {"deployed", CELL_TYPE_TEXT},
                                              {"bytes", CELL_TYPE_NUMBER},
                                              {0}};
    g_auto(Session) session = {0};
    const struct _fm__GetProcessResponse *response = get_process(&session, arguments, error);
    if (response == nullptr)
        return false;
    g_autoptr(DataTable) table = data_table_new("versions", columns, session.budget);
    for (int i = 0; i < response->__sizedeployment; i++) {
        data_table_add_integer(table, (uint64_t)response->deployment[i].version);
        data_table_add_time(table, &response->deployment[i].deployed);
        data_table_add_integer(table, (uint64_t)response->deployment[i].bytes);
    }
    return session_print_table(&session, table, error);
}

bool scripts_remove(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    struct _fm__RemoveProcess request = {0};
    const struct _fm__RemoveProcessResponse *response =
        open_process_session(&session, arguments, &request.name, nullptr, error)
            ? SESSION_CALL(&session, RemoveProcess, &request, error)
            : nullptr;
    return response != nullptr && print_processes(&session, response->process, 1, error);
}
