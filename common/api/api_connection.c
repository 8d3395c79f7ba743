/* Connections, and their queries, jobs and knowledge base. A FedmineConnection is a ProxyClient. */
#include "common/api/handles.h"
#include "common/api/remote_operation.h"
#include "common/base/error.h"
#include "common/remote/remote_jobs.h"
#include "common/remote/remote_knowledge.h"
#include "common/remote/remote_sites.h"

FedmineConnection *fedmine_connection_new(const char *config_path, const char *const *settings,
                                          FedmineError **error)
{
    GError *cause = nullptr;
    ProxyClient *client = nullptr;
    if (settings == nullptr)
        client = proxy_client_new(config_path, &cause);
    else if (remote_operation_check_options(settings, &cause))
        client = proxy_client_new_with_overrides(config_path, settings, &cause);
    api_export_error(cause, nullptr, error);
    return (FedmineConnection *)client;
}

const char *fedmine_connection_get_url(const FedmineConnection *connection)
{
    return proxy_client_get_url((const ProxyClient *)connection);
}

const char *fedmine_connection_get_user(const FedmineConnection *connection)
{
    return proxy_client_get_user((const ProxyClient *)connection);
}

void fedmine_connection_free(FedmineConnection *connection)
{
    proxy_client_free((ProxyClient *)connection);
}

FedmineResult *fedmine_connection_run_query(const FedmineConnection *connection, FedmineTask *task,
                                            const char *dataset_name, const FedmineQuery *query,
                                            FedmineError **error)
{
    RemoteOperation operation;
    QueryResult *result = nullptr;
    if (remote_operation_begin(&operation, connection, task) &&
        query_check((const Query *)query, &operation.cause))
        result = proxy_client_execute_query(operation.client, dataset_name, (const Query *)query,
                                            operation.budget, &operation.cause);
    return remote_operation_finish_with_result(&operation, result, error);
}

FedmineTable *fedmine_connection_list_sites(const FedmineConnection *connection, FedmineTask *task,
                                            const char *dataset_name, FedmineError **error)
{
    RemoteOperation operation;
    DataTable *sites = nullptr;
    if (remote_operation_begin(&operation, connection, task))
        sites = remote_sites_list_as_table(operation.client, dataset_name, operation.budget,
                                           &operation.cause);
    return remote_operation_finish_with_table(&operation, sites, error);
}

FedmineTable *fedmine_connection_list_jobs(const FedmineConnection *connection, FedmineTask *task,
                                           const char *dataset_name, FedmineError **error)
{
    RemoteOperation operation;
    DataTable *jobs = nullptr;
    if (remote_operation_begin(&operation, connection, task))
        jobs = remote_jobs_list(operation.client, dataset_name, operation.budget, &operation.cause);
    return remote_operation_finish_with_table(&operation, jobs, error);
}

FedmineTable *fedmine_connection_submit_job(const FedmineConnection *connection, FedmineTask *task,
                                            const char *dataset_name, const FedmineQuery *query,
                                            int priority, FedmineError **error)
{
    RemoteOperation operation;
    DataTable *job = nullptr;
    if (remote_operation_begin(&operation, connection, task) &&
        query_check((const Query *)query, &operation.cause))
        job = remote_jobs_submit(operation.client, dataset_name, (const Query *)query, priority,
                                 operation.budget, &operation.cause);
    return remote_operation_finish_with_table(&operation, job, error);
}

static DataTable *run_job_command(RemoteOperation *operation, const char *command,
                                  const char *job_id)
{
    static const struct {
        const char *name;
        JobOperation *execute;
    } commands[] = {{"show", remote_jobs_get},
                    {"wait", remote_jobs_wait},
                    {"cancel", remote_jobs_cancel},
                    {"delete", remote_jobs_delete}};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(commands[i].name, command))
            return commands[i].execute(operation->client, job_id, operation->budget,
                                       &operation->cause);
    }
    error_set(&operation->cause, ERROR_BAD_REQUEST,
              "unknown job command \"%s\"; expected show, wait, cancel or delete", command);
    return nullptr;
}

FedmineTable *fedmine_connection_run_job_command(const FedmineConnection *connection,
                                                 FedmineTask *task, const char *command,
                                                 const char *job_id, FedmineError **error)
{
    RemoteOperation operation;
    DataTable *job = nullptr;
    if (remote_operation_begin(&operation, connection, task))
        job = run_job_command(&operation, command, job_id);
    return remote_operation_finish_with_table(&operation, job, error);
}

FedmineResult *fedmine_connection_fetch_job(const FedmineConnection *connection, FedmineTask *task,
                                            const char *job_id, int64_t offset, int64_t limit,
                                            FedmineError **error)
{
    RemoteOperation operation;
    g_autoptr(DataTable) job = nullptr;
    QueryResult *result = nullptr;
    if (remote_operation_begin(&operation, connection, task))
        job = remote_jobs_wait(operation.client, job_id, operation.budget, &operation.cause);
    if (job != nullptr)
        result = remote_jobs_fetch(operation.client, job_id, offset, limit, operation.budget,
                                   &operation.cause);
    return remote_operation_finish_with_result(&operation, result, error);
}

static void run_knowledge_command(RemoteOperation *operation, const char *command,
                                  const char *const *options, const Query *query, Reply *reply)
{
    static const char *const supported_commands[] = {"list",   "show",   "query",     "compare",
                                                     "follow", "delete", "recommend", nullptr};
    GError **error = &operation->cause;
    KnowledgeOperation verb = 0;
    if (!g_strv_contains(supported_commands, command)) {
        error_set(error, ERROR_BAD_REQUEST,
                  "the library does not support the knowledge base command \"%s\"", command);
        return;
    }
    if (!request_verb_from_name(command, &verb, error) ||
        !remote_operation_check_options(options, error) ||
        (query != nullptr && !query_check(query, error)))
        return;
    g_autoptr(Request) request = request_new(verb);
    request->query = query;
    for (; options != nullptr && *options != nullptr; options += 2)
        request_add_setting(request, options[0], options[1]);
    if (remote_knowledge_execute(operation->client, request, operation->budget, reply, error) &&
        reply->content.result == nullptr && reply->content.table == nullptr)
        error_set(error, ERROR_PROTOCOL,
                  "malformed reply from the proxy: it contains neither a result nor a table");
}

bool fedmine_connection_run_knowledge_command(const FedmineConnection *connection,
                                              FedmineTask *task, const char *command,
                                              const char *const *options, const FedmineQuery *query,
                                              FedmineResult **result, FedmineTable **table,
                                              FedmineError **error)
{
    RemoteOperation operation;
    g_auto(Reply) reply = {0};
    *result = nullptr;
    *table = nullptr;
    if (remote_operation_begin(&operation, connection, task))
        run_knowledge_command(&operation, command, options, (const Query *)query, &reply);
    if (operation.cause != nullptr)
        return remote_operation_finish(&operation, error);
    if (reply.content.result != nullptr)
        *result = remote_operation_finish_with_result(
            &operation, g_steal_pointer(&reply.content.result), error);
    else
        *table = remote_operation_finish_with_table(&operation,
                                                    g_steal_pointer(&reply.content.table), error);
    return *result != nullptr || *table != nullptr;
}
