#include "agent/daemon/agent_service.h"

#include "agent/backup/site_restore.h"
#include "agent/daemon/dataset_state.h"
#include "agent/daemon/job_handlers.h"
#include "agent/daemon/noisy_service.h"
#include "agent/daemon/policy_enforcement.h"
#include "agent/daemon/stream_listing.h"
#include "common/base/error.h"
#include "common/soap/metrics.h"
#include "common/soap/operation_table.h"

static bool handle_upload(ServerCall *call, [[maybe_unused]] const struct _fm__Upload *request,
                          struct _fm__UploadResponse *response, GError **error)
{
    const Agent *agent = call->context;
    return dataset_registry_handle_upload(agent->dataset_registry,
                                          summary_store_get_snapshot_history(agent->summary_store),
                                          call, response, error);
}

static bool handle_list_files(ServerCall *call, const struct _site__ListFiles *request,
                              struct _site__ListFilesResponse *response, GError **error)
{
    const Agent *agent = call->context;
    server_call_set_audit_subject(call, request->dataset, nullptr);
    if (!policy_check(agent->config.policy, request->dataset, nullptr, error))
        return false;
    dataset_registry_list_uploads(agent->dataset_registry, call, string_or_empty(request->dataset),
                                  response);
    return true;
}

static bool handle_remove_file(ServerCall *call, const struct _site__RemoveFile *request,
                               struct _site__RemoveFileResponse *response, GError **error)
{
    const Agent *agent = call->context;
    server_call_set_audit_subject(call, request->dataset, request->id);
    server_call_set_audit_user(call, request->user);
    if (!policy_check(agent->config.policy, request->dataset, nullptr, error) ||
        !dataset_registry_remove_upload(agent->dataset_registry, request, response, error))
        return false;
    publisher_evict(agent->publisher, request->dataset);
    snapshot_history_remove(summary_store_get_snapshot_history(agent->summary_store),
                            request->dataset);
    return true;
}

static bool handle_list_libraries(ServerCall *call,
                                  [[maybe_unused]] const struct _site__ListLibraries *request,
                                  struct _site__ListLibrariesResponse *response,
                                  [[maybe_unused]] GError **error)
{
    const Agent *agent = call->context;
    g_autoptr(GPtrArray) plugins = plugin_directory_list(&agent->config.plugins, nullptr);
    response->__sizelibrary = (int)plugins->len;
    response->library = soap_types_alloc(call->soap, plugins->len, sizeof *response->library);
    for (guint i = 0; i < plugins->len; i++) {
        const Plugin *plugin = plugins->pdata[i];
        response->library[i].name = soap_types_copy_string(call->soap, plugin->name);
        response->library[i].version = soap_types_copy_string(call->soap, plugin->version);
    }
    return true;
}

static bool handle_collect(ServerCall *call, const struct _site__Collect *request,
                           struct _site__CollectResponse *response, GError **error)
{
    const Agent *agent = call->context;
    server_call_set_audit_user(call, request->user);
    response->receipt = collector_append_packed(agent->collector, call, request->dataset,
                                                request->id, request->batch, error);
    return response->receipt != nullptr;
}

static bool handle_describe_stream(ServerCall *call, const struct _site__DescribeStream *request,
                                   struct _site__DescribeStreamResponse *response, GError **error)
{
    const Agent *agent = call->context;
    return stream_handlers_describe(agent->collector, call, request, response, error);
}

static bool handle_erase_stream(ServerCall *call, const struct _site__EraseStream *request,
                                struct _site__EraseStreamResponse *response, GError **error)
{
    const Agent *agent = call->context;
    dataset_registry_log_stream_removal(agent->dataset_registry, request->dataset);
    return stream_handlers_erase_stream(agent->collector, call, request, response, error);
}

static bool handle_aggregate_window(ServerCall *call, const struct _site__AggregateWindow *request,
                                    struct _site__AggregateWindowResponse *response, GError **error)
{
    const Agent *agent = call->context;
    return stream_handlers_aggregate(agent->collector, call, request, response, error);
}

static bool handle_get_inventory(ServerCall *call,
                                 [[maybe_unused]] const struct _site__GetInventory *request,
                                 struct _site__GetInventoryResponse *response, GError **error)
{
    const Agent *agent = call->context;
    return dataset_registry_get_inventory(agent->dataset_registry, call->soap, response, error);
}

DEFINE_HANDLER_ADAPTER(fm, Upload, handle_upload)

static const Operation put_operation = OPERATION(fm, Upload, handle_upload_adapter);

/* Opens the job of `request`, and exchanges capability lists with the proxy. */
static bool open_job_with_capabilities(ServerCall *call, const struct _site__OpenJob *request,
                                       struct _site__OpenJobResponse *response, GError **error)
{
    const Agent *agent = call->context;
    if (!job_handlers_open(call, request, response, error))
        return false;
    g_autoptr(OpenJob) job = job_table_acquire(agent->jobs, string_or_empty(request->job), nullptr);
    if (job != nullptr)
        job->executor->coordinator_capabilities = capabilities_parse_names(request->capabilities);
    response->capabilities = (char *)capabilities_get_names();
    return true;
}

#define OPERATIONS(X)                                                                              \
    X(site, Step, job_handlers_run_step, .has_attachment = true, .is_continuation = true)          \
    X(site, Confirm, dataset_state_confirm_version, .audits_only_failures = true)                  \
    X(site, OpenJob, open_job_with_capabilities)                                                   \
    X(site, CloseJob, job_handlers_close, .is_continuation = true, .audits_only_failures = true)   \
    X(site, Describe, dataset_state_describe, .is_polled = true)                                   \
    X(site, Ping, job_handlers_handle_ping, .is_continuation = true, .audits_only_failures = true) \
    X(site, GetInventory, handle_get_inventory)                                                    \
    X(site, ListFiles, handle_list_files)                                                          \
    X(site, RemoveFile, handle_remove_file)                                                        \
    X(site, Collect, handle_collect, .has_attachment = true, .audits_only_failures = true)         \
    X(site, DescribeStream, handle_describe_stream, .audits_only_failures = true)                  \
    X(site, DescribeStreams, stream_listing_describe, .audits_only_failures = true)                \
    X(site, EraseStream, handle_erase_stream)                                                      \
    X(site, AggregateWindow, handle_aggregate_window)                                              \
    X(site, ListLibraries, handle_list_libraries, .audits_only_failures = true)

DEFINE_OPERATION_TABLE(operations, OPERATIONS);

static void run_maintenance(void *context)
{
    const Agent *agent = context;
    job_table_expire(agent->jobs);
    if (agent->summary_store != nullptr)
        snapshot_history_expire(summary_store_get_snapshot_history(agent->summary_store));
}

static bool reload_config(void *context, ConfigFile *file, GError **error)
{
    const Agent *agent = context;
    bool is_exact = agent->ledger == nullptr;
    DisclosureTerms terms;
    if (!disclosure_read(file, &terms, error))
        return false;
    if (terms.is_differentially_private == is_exact)
        return error_set(error, ERROR_BAD_CONFIG,
                         "the agent still runs with the disclosure mode %s; restart it to change "
                         "mode in [disclosure]",
                         is_exact ? "exact" : "dp");
    g_auto(DatasetSections) datasets = {0};
    if (!agent_config_read_datasets(&agent->config, file, &datasets, error) ||
        (is_exact && !dataset_registry_check_datasets(agent->dataset_registry, file, error)) ||
        !policy_reload(agent->config.policy, file, error))
        return false;
    if (is_exact)
        dataset_distributor_add_sources(agent->distributor, datasets.sources);
    else
        privacy_ledger_set_terms(agent->ledger, &terms);
    /*
     * Swapping the private datasets first ensures that a dataset that becomes private is never
     * served unmasked.
     */
    private_datasets_swap(agent->config.private_datasets, datasets.private_datasets);
    if (is_exact) {
        dataset_registry_set_sources(agent->dataset_registry, datasets.sources);
        /* A retained version may contain rows or items that the new configuration excludes. */
        snapshot_history_remove(summary_store_get_snapshot_history(agent->summary_store), nullptr);
    }
    if (agent->reverse_connector != nullptr)
        reverse_connector_update_datasets(agent->reverse_connector, file);
    return true;
}

static bool has_open_jobs(void *context)
{
    const Agent *agent = context;
    return job_table_count_jobs(agent->jobs) > 0;
}

static void write_metrics(void *context, GString *text)
{
    const Agent *agent = context;
    metrics_add(text, "fedmine_jobs", "Number of open jobs.", job_table_count_jobs(agent->jobs));
}

static bool start_background_work(void *context, GError **error)
{
    const Agent *agent = context;
    return (agent->ledger != nullptr || (stream_handlers_start(agent->collector, error) &&
                                         ingest_server_open(agent->ingest_server, error))) &&
           (agent->reverse_connector == nullptr ||
            reverse_connector_start(agent->reverse_connector, error));
}

static bool check_restore_finished(ConfigFile *file, GError **error)
{
    g_autofree char *state_directory = daemon_get_state_directory(file);
    return site_restore_check_complete(state_directory, error);
}

static bool open_exact_components(Agent *agent, ConfigFile *file, const char *state_directory,
                                  GError **error)
{
    agent->distributor =
        dataset_distributor_open(file, agent->config.sources, agent->config.version_key,
                                 agent->config.max_memory_bytes, error);
    if (agent->distributor == nullptr)
        return false;
    agent->dataset_registry = dataset_registry_open(&agent->config, state_directory, error);
    if (agent->dataset_registry == nullptr)
        return false;
    agent->publisher = publisher_new(state_directory);
    if (!publisher_open_existing(agent->publisher, error))
        return false;
    agent->collector = stream_handlers_open(file, state_directory, &agent->config,
                                            agent->dataset_registry, agent->publisher, error);
    if (agent->collector != nullptr)
        agent->ingest_server = ingest_server_new(file, agent->collector, agent->audit, error);
    if (agent->ingest_server == nullptr)
        return false;
    agent->summary_store =
        summary_store_open(file, state_directory, stream_handlers_get_streams(agent->collector),
                           agent->config.max_memory_bytes, error);
    return agent->summary_store != nullptr;
}

static bool start_agent(ConfigFile *file, Service *service, GError **error)
{
    Agent *agent = service->context = g_new0(Agent, 1);
    g_autofree char *state_directory = daemon_get_state_directory(file);
    if (disclosure_get_mode(file) == nullptr && privacy_ledger_exists(file, state_directory))
        return error_set(error, ERROR_BAD_CONFIG,
                         "%s sets no mode in [disclosure], but the site has a privacy ledger; set "
                         "mode = dp, or mode = exact to disclose exact counts",
                         file->path);
    if (!agent_config_read(&agent->config, file, error))
        return false;
    agent->audit = audit_open(file, state_directory, error);
    if (agent->audit == nullptr)
        return false;
    if (disclosure_is_differentially_private(file)
            ? (agent->ledger = privacy_ledger_open(file, state_directory, error)) == nullptr
            : !open_exact_components(agent, file, state_directory, error))
        return false;
    if (config_file_find(file, "home", nullptr) != nullptr) {
        agent->reverse_connector = reverse_connector_new(file, agent->config.authority_path,
                                                         agent->config.proxy_name, error);
        if (agent->reverse_connector == nullptr)
            return false;
    }
    agent->jobs = job_table_new(agent->config.max_jobs, agent->config.job_expiry_s);
    *service =
        (Service){.wsdl = "site.wsdl",
                  .operations = operations,
                  .put_operation = &put_operation,
                  .context = agent,
                  .audit = agent->audit,

                  .reload = reload_config,
                  .is_busy = has_open_jobs,
                  .write_metrics = write_metrics,
                  .authority = agent->config.authority_path,
                  .peer_name = agent->config.proxy_name,
                  .reverse_connection_fd = agent->reverse_connector != nullptr
                                               ? reverse_connector_get_fd(agent->reverse_connector)
                                               : 0,
                  .start_threads = start_background_work,
                  .run_maintenance = run_maintenance};
    if (agent->ledger != nullptr)
        noisy_service_install(service);
    return true;
}

static void stop_agent(void *context)
{
    Agent *agent = context;
    reverse_connector_free(agent->reverse_connector);
    job_table_free(agent->jobs);
    ingest_server_free(agent->ingest_server);
    stream_handlers_free(agent->collector);
    summary_store_free(agent->summary_store);
    publisher_free(agent->publisher);
    dataset_registry_free(agent->dataset_registry);
    privacy_ledger_free(agent->ledger);
    audit_free(agent->audit);
    agent_config_clear(&agent->config);
    dataset_distributor_free(agent->distributor);
    g_free(agent);
}

const Daemon agent_daemon = {
    .sections = agent_sections,
    .recover_state = check_restore_finished,
    .start = start_agent,
    .stop = stop_agent,
};
