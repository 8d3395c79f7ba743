#include "proxy/scripts/script_handlers.h"

#include "common/base/error.h"
#include "proxy/knowledge/knowledge_request_handler.h"
#include "proxy/scripts/processes.h"

static ScriptManager *get_processes(const ServerCall *call)
{
    return ((const Proxy *)call->context)->processes;
}

/*
 * Returns the ProcessName of the caller's script `name` and records `name` in the audit entry.
 * `name` may be nullptr, because even a required SOAP element can be xsi:nil.
 */
static ProcessName make_process_name(ServerCall *call, const char *name)
{
    server_call_set_audit_subject(call, nullptr, name);
    return (ProcessName){call->user, name != nullptr ? name : ""};
}

static time_t *time_to_soap(struct soap *soap, int64_t unix_us)
{
    return unix_us != 0 ? soap_types_copy(soap, &(time_t){unix_us / G_USEC_PER_SEC}, sizeof(time_t))
                        : nullptr;
}

/*
 * Returns `settings` as NAME=VALUE strings. A name that is missing or contains "=" becomes empty,
 * so that process_run_check_parameters() rejects the parameter.
 */
static GStrv read_parameters(const struct fm__Setting *settings, int size)
{
    GStrv parameters = g_new0(char *, size + 1);
    for (int i = 0; i < size; i++) {
        bool is_valid = settings[i].name != nullptr && strchr(settings[i].name, '=') == nullptr;
        parameters[i] =
            g_strconcat(is_valid ? settings[i].name : "", "=", settings[i].value, nullptr);
    }
    return parameters;
}

static struct fm__Setting *parameters_to_soap(struct soap *soap, GStrv parameters, int *size)
{
    *size = (int)g_strv_length(parameters);
    struct fm__Setting *soap_value = soap_types_alloc(soap, (size_t)*size, sizeof *soap_value);
    for (int i = 0; i < *size; i++) {
        g_auto(GStrv) pair = g_strsplit(parameters[i], "=", 2);
        soap_value[i] = (struct fm__Setting){soap_types_copy_string(soap, pair[0]),
                                             soap_types_copy_string(soap, pair[1])};
    }
    return soap_value;
}

static void fill_run(struct soap *soap, const ProcessRun *run, struct fm__ProcessRun *soap_value)
{
    const GError *failure = run->failure;
    *soap_value = (struct fm__ProcessRun){
        .id = soap_types_copy_string(soap, run->id),
        .name = soap_types_copy_string(soap, run->name),
        .version = run->version,
        .trigger = soap_types_copy_string(soap, run->trigger_kind),
        .cause = *run->cause != '\0' ? soap_types_copy_string(soap, run->cause) : nullptr,
        .state = soap_types_copy_string(soap, job_state_to_string(run->state)),
        .submitted = run->submitted_us / G_USEC_PER_SEC,
        .started = time_to_soap(soap, run->started_us),
        .ended = time_to_soap(soap, run->ended_us),
        .problemCode = failure != nullptr
                           ? soap_types_copy_string(soap, error_get_code_name(failure))
                           : nullptr,
        .problem = failure != nullptr ? soap_types_copy_string(soap, failure->message) : nullptr,
        .owner = soap_types_copy_string(soap, run->owner)};
    soap_value->parameter = parameters_to_soap(soap, run->parameters, &soap_value->__sizeparameter);
}

static struct fm__ProcessRun *run_to_soap(struct soap *soap, const ProcessRun *run)
{
    struct fm__ProcessRun *soap_value =
        run != nullptr ? soap_types_alloc(soap, 1, sizeof *soap_value) : nullptr;
    if (soap_value != nullptr)
        fill_run(soap, run, soap_value);
    return soap_value;
}

static struct fm__ProcessRun *runs_to_soap(struct soap *soap, const GPtrArray *runs, int *size)
{
    struct fm__ProcessRun *soap_value = soap_types_alloc(soap, runs->len, sizeof *soap_value);
    for (guint i = 0; i < runs->len; i++)
        fill_run(soap, runs->pdata[i], &soap_value[i]);
    *size = (int)runs->len;
    return soap_value;
}

static void fill_triggers(struct soap *soap, Transaction *transaction, ProcessName process,
                          struct fm__Process *soap_value)
{
    struct fm__ProcessTriggers *out = soap_types_alloc(soap, 1, sizeof *out);
    int64_t next_run_s = 0;
    for (TriggerKind kind = 0; kind < N_TRIGGER_KINDS; kind++) {
        g_autoptr(GPtrArray) triggers = script_store_list_triggers(transaction, process, kind);
        g_autofree char **subjects = g_new0(char *, triggers->len + 1);
        for (guint i = 0; i < triggers->len; i++) {
            const Trigger *trigger = triggers->pdata[i];
            subjects[i] = trigger->subject;
            int64_t scheduled_s =
                kind == TRIGGER_SCHEDULE ? trigger_get_cursor_number(trigger) : next_run_s;
            next_run_s = next_run_s == 0 ? scheduled_s : MIN(next_run_s, scheduled_s);
        }
        if (kind == TRIGGER_SCHEDULE)
            out->schedule =
                soap_types_copy_strings(soap, subjects, triggers->len, &out->__sizeschedule);
        else if (kind == TRIGGER_CHANGE)
            out->onChange =
                soap_types_copy_strings(soap, subjects, triggers->len, &out->__sizeonChange);
        else if (kind == TRIGGER_ALERT)
            out->onAlert =
                soap_types_copy_strings(soap, subjects, triggers->len, &out->__sizeonAlert);
        else
            out->parameter = parameters_to_soap(soap, subjects, &out->__sizeparameter);
    }
    soap_value->triggers = out;
    soap_value->nextRun = time_to_soap(soap, next_run_s * G_USEC_PER_SEC);
}

static bool fill_process(struct soap *soap, Transaction *transaction, ProcessName process,
                         struct fm__Process *soap_value, GError **error)
{
    int64_t version = 0;
    if (!script_store_find(transaction, process, &version, error))
        return false;
    g_autoptr(GArray) versions = script_store_list_versions(transaction, process);
    g_autoptr(ProcessRun) latest_run = process_run_find_latest(transaction, process);
    if (!store_check_status(transaction, error))
        return false;
    const ScriptVersion *last_version = &g_array_index(versions, ScriptVersion, versions->len - 1);
    *soap_value = (struct fm__Process){.name = soap_types_copy_string(soap, process.name),
                                       .version = version,
                                       .deployed = last_version->deployed_us / G_USEC_PER_SEC,
                                       .lastRun = run_to_soap(soap, latest_run)};
    fill_triggers(soap, transaction, process, soap_value);
    return store_check_status(transaction, error);
}

static bool describe_process(ServerCall *call, ProcessName process, struct fm__Process **out,
                             GError **error)
{
    g_autoptr(Transaction) transaction =
        store_begin_transaction(get_processes(call)->store, STORE_READ);
    *out = soap_types_alloc(call->soap, 1, sizeof **out);
    return fill_process(call->soap, transaction, process, *out, error);
}

static bool deploy_script(ServerCall *call, ProcessName process, const char *source,
                          const struct fm__ProcessTriggers *soap_triggers,
                          const enum xsd__boolean *should_clear_triggers, GError **error)
{
    const struct fm__ProcessTriggers triggers =
        soap_triggers != nullptr ? *soap_triggers : (struct fm__ProcessTriggers){0};
    TriggerSpec spec = {{soap_types_to_strv(triggers.schedule, triggers.__sizeschedule),
                         soap_types_to_strv(triggers.onChange, triggers.__sizeonChange),
                         soap_types_to_strv(triggers.onAlert, triggers.__sizeonAlert),
                         read_parameters(triggers.parameter, triggers.__sizeparameter)}};
    for (TriggerKind kind = 0; kind < N_TRIGGER_KINDS; kind++) {
        server_call_take_ownership(call, spec.subjects[kind], (GDestroyNotify)g_strfreev);
        if (*spec.subjects[kind] == nullptr &&
            (should_clear_triggers == nullptr || *should_clear_triggers != xsd__boolean__true_))
            spec.subjects[kind] = nullptr;
    }
    return processes_deploy(get_processes(call), process, source, &spec,
                            proxy_new_call_budget(call), error);
}

bool script_handlers_deploy(ServerCall *call, const struct _fm__DeployProcess *request,
                            struct _fm__DeployProcessResponse *response, GError **error)
{
    ProcessName process = make_process_name(call, request->name);
    return deploy_script(call, process, request->source != nullptr ? request->source : "",
                         request->triggers, request->clear, error) &&
           describe_process(call, process, &response->process, error);
}

bool script_handlers_set_triggers(ServerCall *call, const struct _fm__SetProcessTriggers *request,
                                  struct _fm__SetProcessTriggersResponse *response, GError **error)
{
    ProcessName process = make_process_name(call, request->name);
    return deploy_script(call, process, nullptr, request->triggers, request->clear, error) &&
           describe_process(call, process, &response->process, error);
}

bool script_handlers_get(ServerCall *call, const struct _fm__GetProcess *request,
                         struct _fm__GetProcessResponse *response, GError **error)
{
    ProcessName process = make_process_name(call, request->name);
    int64_t version = request->version != nullptr ? *request->version : 0;
    g_autoptr(Transaction) transaction =
        store_begin_transaction(get_processes(call)->store, STORE_READ);
    g_autofree char *source = script_store_get_source(transaction, process, &version, error);
    if (source == nullptr)
        return false;
    response->source = soap_types_copy_string(call->soap, source);
    g_autoptr(GArray) versions = script_store_list_versions(transaction, process);
    response->__sizedeployment = (int)versions->len;
    response->deployment =
        soap_types_alloc(call->soap, versions->len, sizeof *response->deployment);
    for (guint i = 0; i < versions->len; i++) {
        const ScriptVersion *script_version = &g_array_index(versions, ScriptVersion, i);
        response->deployment[i] = (struct fm__ProcessVersion){
            script_version->number, script_version->deployed_us / G_USEC_PER_SEC,
            script_version->source_bytes};
    }
    response->process = soap_types_alloc(call->soap, 1, sizeof *response->process);
    return fill_process(call->soap, transaction, process, response->process, error);
}

bool script_handlers_list(ServerCall *call,
                          [[maybe_unused]] const struct _fm__ListProcesses *request,
                          struct _fm__ListProcessesResponse *response, GError **error)
{
    g_autoptr(Transaction) transaction =
        store_begin_transaction(get_processes(call)->store, STORE_READ);
    g_auto(GStrv) names = script_store_list_names(transaction, call->user);
    response->__sizeprocess = (int)g_strv_length(names);
    response->process =
        soap_types_alloc(call->soap, g_strv_length(names), sizeof *response->process);
    for (size_t i = 0; names[i] != nullptr; i++) {
        if (!fill_process(call->soap, transaction, (ProcessName){call->user, names[i]},
                          &response->process[i], error))
            return false;
    }
    return store_check_status(transaction, error);
}

bool script_handlers_remove(ServerCall *call, const struct _fm__RemoveProcess *request,
                            struct _fm__RemoveProcessResponse *response, GError **error)
{
    ProcessName process = make_process_name(call, request->name);
    return describe_process(call, process, &response->process, error) &&
           processes_remove(get_processes(call), process, error);
}

/* Returns the run `id` without waiting and without its output. */
static ProcessRun *find_run(ServerCall *call, const char *owner, const char *id, GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_auto(Buffer) output = {.budget = budget};
    return runs_get(get_processes(call)->runs, owner, id, &(RunOutputRequest){SIZE_MAX, 0, &output},
                    error);
}

bool script_handlers_run(ServerCall *call, const struct _fm__RunProcess *request,
                         struct _fm__RunProcessResponse *response, GError **error)
{
    g_auto(GStrv) parameters = read_parameters(request->parameter, request->__sizeparameter);
    ProcessRun spec = {.owner = (char *)call->user,
                       .name = (char *)make_process_name(call, request->name).name,
                       .version = request->version != nullptr ? *request->version : 0,
                       .trigger_kind = "demand",
                       .cause = "",
                       .trigger_details = "",
                       .parameters = parameters,
                       .priority = request->priority != nullptr ? *request->priority : 0};
    g_autofree char *id =
        process_run_check_parameters(parameters, error)
            ? runs_submit(get_processes(call)->runs, &spec, nullptr, nullptr, error)
            : nullptr;
    g_autoptr(ProcessRun) run = id != nullptr ? find_run(call, call->user, id, error) : nullptr;
    response->run = run_to_soap(call->soap, run);
    return run != nullptr;
}

bool script_handlers_get_run(ServerCall *call, const struct _fm__GetProcessRun *request,
                             struct _fm__GetProcessRunResponse *response, GError **error)
{
    g_auto(Buffer) output = {.budget = proxy_new_call_budget(call)};
    RunOutputRequest output_request = {
        request->offset != nullptr ? (size_t)MAX(*request->offset, 0) : 0,
        request->waitSeconds != nullptr ? *request->waitSeconds : 0, &output};
    g_autoptr(ProcessRun) run =
        runs_get(get_processes(call)->runs, call->user, request->id != nullptr ? request->id : "",
                 &output_request, error);
    if (run == nullptr)
        return false;
    response->run = run_to_soap(call->soap, run);
    response->output = soap_types_try_copy_string(call->soap, (const char *)output.data, error);
    response->nextOffset = (LONG64)output_request.offset;
    return response->output != nullptr;
}

static bool is_administrator(const ServerCall *call, GError **error)
{
    return accounts_check_administrator(((const Proxy *)call->context)->accounts, call->user,
                                        error);
}

/*
 * Sets `process` to the filter for the runs of `owner` and `name`. The owner "*" becomes nullptr,
 * which matches all users. Only an administrator may select another user's runs.
 */
static bool build_run_filter(ServerCall *call, const char *owner, const char *name,
                             ProcessName *process, GError **error)
{
    owner = owner != nullptr ? owner : call->user;
    *process = (ProcessName){g_str_equal(owner, "*") ? nullptr : owner, name};
    if (!g_str_equal(owner, call->user)) {
        g_autofree char *subject = g_strconcat("user ", owner, nullptr);
        server_call_set_audit_subject(call, subject, name);
        return is_administrator(call, error);
    }
    g_autoptr(Transaction) transaction =
        store_begin_transaction(get_processes(call)->store, STORE_READ);
    return name == nullptr || script_store_find(transaction, *process, &(int64_t){0}, error);
}

bool script_handlers_list_runs(ServerCall *call, const struct _fm__ListProcessRuns *request,
                               struct _fm__ListProcessRunsResponse *response, GError **error)
{
    ProcessName process;
    if (!build_run_filter(call, request->owner, request->name, &process, error))
        return false;
    g_autoptr(Transaction) transaction =
        store_begin_transaction(get_processes(call)->store, STORE_READ);
    g_autoptr(GPtrArray) runs = process_run_list(transaction, process);
    response->run = runs_to_soap(call->soap, runs, &response->__sizerun);
    return store_check_status(transaction, error);
}

bool script_handlers_stop(ServerCall *call, const struct _fm__StopProcess *request,
                          struct _fm__StopProcessResponse *response, GError **error)
{
    ProcessName process;
    if ((request->name == nullptr) == (request->id == nullptr))
        return error_set(error, ERROR_BAD_REQUEST, "specify either a process name or a run id");
    bool includes_all_owners =
        request->id != nullptr && request->owner == nullptr && is_administrator(call, nullptr);
    if (!build_run_filter(call, includes_all_owners ? "*" : request->owner, request->name, &process,
                          error))
        return false;
    g_auto(GStrv) stopped_ids = runs_stop(get_processes(call)->runs, process, request->id);
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)process_run_free);
    char *const requested_ids[] = {request->id, nullptr};
    for (char *const *id = request->id != nullptr ? requested_ids : stopped_ids; *id != nullptr;
         id++) {
        ProcessRun *run =
            find_run(call, process.owner, *id, request->id != nullptr ? error : nullptr);
        if (run != nullptr)
            g_ptr_array_add(runs, run);
    }
    response->run = runs_to_soap(call->soap, runs, &response->__sizerun);
    return runs->len > 0 || request->id == nullptr;
}
