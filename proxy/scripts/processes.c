#include "proxy/scripts/processes.h"

#include "common/base/error.h"
#include "common/base/log.h"

/* Lua truncates names longer than MAX_NAME_BYTES in its error messages. */
enum {
    MAX_NAME_BYTES = 50,
    MAX_SOURCE_BYTES = 1 << 20,
    MAX_PROCESSES = 1000,
    MAX_TRIGGERS = 20,
    MAX_SUBJECT_BYTES = 256
};

#define FIELD(type, member) SETTING_##type, offsetof(ProcessLimits, member)

const Setting process_settings[] = {
    {"run-timeout", FIELD(NUMBER, timeout_s), "3600"},
    {"script-cpu", FIELD(NUMBER, script.cpu_s), "30"},
    {"script-memory", FIELD(BYTES, script.memory_bytes), "256M"},
    {"script-output", FIELD(BYTES, max_output_bytes), "1M"},
    {"script-requests", FIELD(NUMBER, max_requests), "100000"},
    {"keep-runs", FIELD(NUMBER, retained_run_count), "100"},
    {"change-check", FIELD(NUMBER, change_interval_s), "2"},
    {0},
};

ScriptManager *processes_open(const Proxy *proxy, ConfigFile *file, const char *directory,
                              GError **error)
{
    ProcessLimits limits = {0};
    Store *store =
        settings_read_unnamed_section(process_settings, file, "processes", &limits, error)
            ? script_store_open(directory, error)
            : nullptr;
    if (store == nullptr)
        return nullptr;
    ScriptManager *processes = g_new(ScriptManager, 1);
    *processes = (ScriptManager){limits, store, .proxy = proxy};
    processes->runs = runs_new(proxy, store, &processes->limits);
    return processes;
}

bool processes_start(ScriptManager *processes, GError **error)
{
    if (runs_resume(processes->runs, error))
        processes->triggers = triggers_start(processes->proxy, processes->store, processes->runs,
                                             &processes->limits, error);
    return processes->triggers != nullptr;
}

void processes_stop(ScriptManager *processes)
{
    if (processes != nullptr)
        g_clear_pointer(&processes->triggers, triggers_stop);
}

void processes_free(ScriptManager *processes)
{
    if (processes == nullptr)
        return;
    runs_free(processes->runs);
    store_free(processes->store);
    g_free(processes);
}

static bool check_script(const ScriptManager *processes, const char *name, const char *source,
                         Budget *budget, GError **error)
{
    if (strlen(name) > MAX_NAME_BYTES || !g_utf8_validate(name, -1, nullptr) ||
        !g_regex_match_simple("^\\w[\\w.-]*\\z", name, 0, 0) || g_str_has_suffix(name, ".lua"))
        return error_set(error, ERROR_BAD_REQUEST,
                         "a process name must have at most %d bytes of letters, digits, _, - and "
                         "dots, without .lua",
                         MAX_NAME_BYTES);
    if (strlen(source) > MAX_SOURCE_BYTES)
        return error_set(error, ERROR_BAD_REQUEST,
                         "%s.lua exceeds the limit of 1 MiB; split it into modules", name);
    if (source[strspn(source, " \t\r\n")] == '\0')
        return error_set(error, ERROR_BAD_DATA, "%s.lua is empty", name);
    if (!g_utf8_validate(source, -1, nullptr))
        return error_set(error, ERROR_BAD_DATA, "%s.lua is not UTF-8", name);
    return script_run(&(Script){name, source, .limits = processes->limits.script}, budget, error);
}

static bool check_trigger_subjects(TriggerKind kind, GStrv subjects, GError **error)
{
    if (kind == TRIGGER_PARAMETER)
        return process_run_check_parameters(subjects, error);
    bool ok = g_strv_length(subjects) <= MAX_TRIGGERS;
    for (GStrv iter = subjects; *iter != nullptr; iter++)
        ok &= **iter != '\0' && strlen(*iter) <= MAX_SUBJECT_BYTES &&
              g_utf8_validate(*iter, -1, nullptr);
    return ok ||
           error_set(error, ERROR_BAD_REQUEST,
                     "a process may have at most %d triggers of each kind, each of 1 to %d bytes",
                     MAX_TRIGGERS, MAX_SUBJECT_BYTES);
}

/* Appends an array of initial trigger cursors to `cursors_by_kind` for each TriggerKind. */
static bool find_initial_cursors(const ScriptManager *processes, const char *owner,
                                 const TriggerSpec *trigger_spec, Budget *budget,
                                 GPtrArray *cursors_by_kind, GError **error)
{
    for (TriggerKind kind = 0; kind < N_TRIGGER_KINDS; kind++) {
        GStrv subjects = trigger_spec->subjects[kind];
        GPtrArray *cursors = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(cursors_by_kind, cursors);
        if (subjects != nullptr && !check_trigger_subjects(kind, subjects, error))
            return false;
        for (; subjects != nullptr && *subjects != nullptr; subjects++) {
            char *cursor = nullptr;
            bool ok = triggers_get_initial_cursor(processes->proxy, owner, kind, *subjects, budget,
                                                  &cursor, error);
            g_ptr_array_add(cursors, cursor);
            if (!ok)
                return false;
        }
    }
    return true;
}

bool processes_deploy(ScriptManager *processes, ProcessName process, const char *source,
                      const TriggerSpec *trigger_spec, Budget *budget, GError **error)
{
    g_autoptr(GPtrArray) cursors =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    if ((source != nullptr && !check_script(processes, process.name, source, budget, error)) ||
        !find_initial_cursors(processes, process.owner, trigger_spec, budget, cursors, error))
        return false;
    g_autoptr(Transaction) transaction = store_begin_transaction(processes->store, STORE_WRITE);
    if (source != nullptr)
        script_store_add(transaction, process, source);
    g_auto(GStrv) names = script_store_list_names(transaction, process.owner);
    if (g_strv_length(names) > MAX_PROCESSES)
        return error_set(error, ERROR_RESULT_LIMIT,
                         "a user may have at most %d scripts; remove one first", MAX_PROCESSES);
    int64_t version = 0;
    if (!script_store_find(transaction, process, &version, error))
        return false;
    for (TriggerKind kind = 0; kind < N_TRIGGER_KINDS; kind++) {
        if (trigger_spec->subjects[kind] != nullptr)
            script_store_set_triggers(transaction, process, kind, trigger_spec->subjects[kind],
                                      cursors->pdata[kind]);
    }
    if (!store_commit(transaction, error))
        return false;
    log_write(LOG_LEVEL_INFO, (LogFields){.user = process.owner},
              "%s %s process %s, version %" G_GINT64_FORMAT, process.owner,
              source != nullptr ? "deployed" : "set the triggers of", process.name, version);
    return true;
}

static bool delete_script(ScriptManager *processes, ProcessName process, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(processes->store, STORE_DELETE);
    if (!script_store_find(transaction, process, &(int64_t){0}, error))
        return false;
    script_store_remove(transaction, process);
    return store_commit(transaction, error);
}

bool processes_remove(ScriptManager *processes, ProcessName process, GError **error)
{
    /* Delete the script before stopping its runs, so that no trigger can start a new run. */
    if (!delete_script(processes, process, error))
        return false;
    g_strfreev(runs_stop(processes->runs, process, nullptr));
    log_write(LOG_LEVEL_INFO, (LogFields){.user = process.owner}, "removed process %s of %s",
              process.name, process.owner);
    return true;
}

bool processes_remove_all(ScriptManager *processes, const char *owner, GError **error)
{
    Transaction *transaction = store_begin_transaction(processes->store, STORE_READ);
    g_auto(GStrv) names = script_store_list_names(transaction, owner);
    bool ok = store_check_status(transaction, error);
    store_end_transaction(transaction);
    for (GStrv name = names; ok && *name != nullptr; name++)
        ok = processes_remove(processes, (ProcessName){owner, *name}, error);
    return ok;
}
