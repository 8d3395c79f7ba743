#include "proxy/daemon/proxy_service.h"

#include "common/soap/operation_table.h"
#include "proxy/console/console.h"
#include "proxy/daemon/clock_monitor.h"
#include "proxy/daemon/control_handlers.h"
#include "proxy/daemon/site_listener.h"
#include "proxy/delivery/delivery_service.h"
#include "proxy/delivery/destination.h"
#include "proxy/handlers/aggregate_handler.h"
#include "proxy/handlers/describe_dataset.h"
#include "proxy/handlers/job_handlers.h"
#include "proxy/handlers/list_cache.h"
#include "proxy/handlers/list_deliveries.h"
#include "proxy/handlers/list_plugins.h"
#include "proxy/handlers/list_sites.h"
#include "proxy/handlers/page_handler.h"
#include "proxy/handlers/query_handlers.h"
#include "proxy/handlers/read_audit.h"
#include "proxy/handlers/recovery.h"
#include "proxy/handlers/release_handlers.h"
#include "proxy/handlers/site_handlers.h"
#include "proxy/handlers/stream_handlers.h"
#include "proxy/handlers/upload_handlers.h"
#include "proxy/handlers/user_cleanup.h"
#include "proxy/handlers/user_handlers.h"
#include "proxy/knowledge/backup_handlers.h"
#include "proxy/knowledge/knowledge_handlers.h"
#include "proxy/knowledge/knowledge_request_handler.h"
#include "proxy/knowledge/knowledge_service.h"
#include "proxy/knowledge/restore.h"
#include "proxy/scripts/processes.h"
#include "proxy/scripts/script_handlers.h"
#include "proxy/sites/site_store.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/paging.h"
#include "proxy/soap/proxy.h"
#include "proxy/summaries/summarize.h"
#include "proxy/watches/events.h"
#include "proxy/watches/watch_handlers.h"
#include "proxy/watches/watch_limits.h"
#include "proxy/watches/watches.h"

static const SectionKind config_sections[] = {
    {"server", false, server_settings},
    {"user", true, user_settings},
    {"jobs", false, job_settings},
    {"pages", false, paging_settings},
    {"cache", false, cache_settings},
    {"queue", false, queue_settings},
    {"sites", false, site_registry_settings},
    {"site", true, site_settings},
    {"dataset", true, dataset_settings},
    {"knowledge", false, knowledge_settings},
    {"audit", false, audit_settings},
    {"plugins", false, plugin_settings},
    {"watches", false, watch_settings},
    {"processes", false, process_settings},
    {"destination", true, destination_settings},
    {0},
};

#define QUERY_OPERATION(query_kind, pattern_type, element, X)                                      \
    X(fm, element, query_handlers_run_##element, .permission = REQUIRES_READ)

#define OPERATIONS(X)                                                                              \
    PATTERN_TYPE_LIST(QUERY_OPERATION, X)                                                          \
    X(fm, ListPlugins, list_plugins, .permission = REQUIRES_READ)                                  \
    X(fm, GetPage, page_handler_get_page, .permission = REQUIRES_READ, .is_continuation = true)    \
    X(fm, ListSites, list_sites, .permission = REQUIRES_READ, .is_polled = true)                   \
    X(fm, InviteSite, site_handlers_invite)                                                        \
    X(fm, ListEnrolments, site_handlers_list, .is_polled = true)                                   \
    X(fm, GrantDataset, site_handlers_grant)                                                       \
    X(fm, RevokeSite, site_handlers_revoke)                                                        \
    X(fm, WithdrawSite, site_handlers_withdraw)                                                    \
    X(fm, ListKnowledge, knowledge_handlers_list, .permission = REQUIRES_READ)                     \
    X(fm, GetKnowledge, knowledge_handlers_get, .permission = REQUIRES_READ)                       \
    X(fm, QueryKnowledge, knowledge_handlers_query, .permission = REQUIRES_READ)                   \
    X(fm, CompareVersions, knowledge_handlers_compare, .permission = REQUIRES_READ)                \
    X(fm, FollowPattern, knowledge_handlers_get_history, .permission = REQUIRES_READ)              \
    X(fm, RecommendSaved, knowledge_handlers_recommend, .permission = REQUIRES_READ)               \
    X(fm, SaveTable, knowledge_handlers_save_table, .permission = REQUIRES_WRITE,                  \
      .has_data_payload = true)                                                                    \
    X(fm, DeleteKnowledge, knowledge_handlers_delete, .permission = REQUIRES_WRITE)                \
    X(fm, ExportKnowledge, knowledge_handlers_export, .permission = REQUIRES_READ)                 \
    X(fm, ImportKnowledge, knowledge_handlers_import, .permission = REQUIRES_WRITE,                \
      .has_data_payload = true)                                                                    \
    X(fm, GetContainer, knowledge_handlers_get_container, .permission = REQUIRES_READ)             \
    X(fm, ConsultPacked, knowledge_request_handle_packed, .permission = REQUIRES_READ,             \
      .has_attachment = true)                                                                      \
    X(fm, BackUpPacked, backup_handlers_create_backup)                                             \
    X(fm, RestorePacked, backup_handlers_restore, .has_attachment = true,                          \
      .has_data_payload = true)                                                                    \
    X(fm, GetRestoreState, backup_handlers_get_restore_state, .is_polled = true)                   \
    X(fm, DescribeDataset, describe_dataset, .permission = REQUIRES_READ)                          \
    X(fm, Upload, upload_handlers_upload, .permission = REQUIRES_WRITE, .has_data_payload = true)  \
    X(fm, Append, stream_handlers_append, .permission = REQUIRES_WRITE, .has_data_payload = true)  \
    X(fm, AppendPacked, stream_handlers_append_packed, .permission = REQUIRES_WRITE,               \
      .has_attachment = true, .has_data_payload = true)                                            \
    X(fm, ListStreams, stream_handlers_list, .permission = REQUIRES_READ, .is_polled = true)       \
    X(fm, RemoveStream, stream_handlers_remove, .permission = REQUIRES_ADMIN)                      \
    X(fm, Aggregate, aggregate_handler_execute, .permission = REQUIRES_READ)                       \
    X(fm, ListUploads, upload_handlers_list, .permission = REQUIRES_READ)                          \
    X(fm, RemoveUpload, upload_handlers_remove, .permission = REQUIRES_WRITE)                      \
    X(fm, AskPacked, query_handlers_execute_packed, .permission = REQUIRES_READ)                   \
    X(fm, GetProgress, query_handlers_get_progress, .permission = REQUIRES_READ,                   \
      .is_continuation = true, .audits_only_failures = true, .is_polled = true)                    \
    X(fm, ListCache, list_cache, .permission = REQUIRES_READ, .is_polled = true)                   \
    X(fm, CreateRelease, release_handlers_create, .permission = REQUIRES_ADMIN)                    \
    X(fm, ListReleases, release_handlers_list, .permission = REQUIRES_READ, .is_polled = true)     \
    X(fm, ListUsers, user_handlers_list, .permission = REQUIRES_ACCOUNT, .is_polled = true)        \
    X(fm, AddUser, user_handlers_add)                                                              \
    X(fm, ChangeUser, user_handlers_change, .permission = REQUIRES_ADMIN)                          \
    X(fm, SetPassword, user_handlers_set_password, .permission = REQUIRES_ACCOUNT)                 \
    X(fm, RevokeUser, user_handlers_revoke)                                                        \
    X(fm, ReadAudit, read_audit, .permission = REQUIRES_ADMIN)                                     \
    X(fm, DeployProcess, script_handlers_deploy, .permission = REQUIRES_READ)                      \
    X(fm, SetProcessTriggers, script_handlers_set_triggers, .permission = REQUIRES_READ)           \
    X(fm, GetProcess, script_handlers_get, .permission = REQUIRES_ACCOUNT)                         \
    X(fm, ListProcesses, script_handlers_list, .permission = REQUIRES_ACCOUNT,                     \
      .audits_only_failures = true, .is_polled = true)                                             \
    X(fm, RemoveProcess, script_handlers_remove, .permission = REQUIRES_ACCOUNT)                   \
    X(fm, RunProcess, script_handlers_run, .permission = REQUIRES_READ)                            \
    X(fm, GetProcessRun, script_handlers_get_run, .permission = REQUIRES_ACCOUNT,                  \
      .is_long_poll = true, .is_polled = true)                                                     \
    X(fm, ListProcessRuns, script_handlers_list_runs, .permission = REQUIRES_ACCOUNT,              \
      .audits_only_failures = true, .is_polled = true)                                             \
    X(fm, StopProcess, script_handlers_stop, .permission = REQUIRES_ACCOUNT)                       \
    X(fm, ListDeliveries, list_deliveries, .permission = REQUIRES_ACCOUNT, .is_polled = true)      \
    X(fm, AddWatch, watch_handlers_add, .permission = REQUIRES_READ)                               \
    X(fm, ListWatches, watch_handlers_list, .permission = REQUIRES_ACCOUNT,                        \
      .audits_only_failures = true, .is_polled = true)                                             \
    X(fm, GetWatch, watch_handlers_get, .permission = REQUIRES_READ, .is_polled = true)            \
    X(fm, RemoveWatch, watch_handlers_remove, .permission = REQUIRES_ACCOUNT)                      \
    X(fm, PollEvents, watch_handlers_poll, .permission = REQUIRES_ACCOUNT, .is_long_poll = true,   \
      .is_polled = true)                                                                           \
    X(fm, Summarize, summarize_handle_request, .permission = REQUIRES_READ)                        \
    X(fm, SubmitJob, job_handlers_submit, .permission = REQUIRES_READ)                             \
    X(fm, SubmitPacked, job_handlers_submit_packed, .permission = REQUIRES_READ)                   \
    X(fm, GetJob, job_handlers_get, .permission = REQUIRES_READ, .is_long_poll = true,             \
      .is_polled = true)                                                                           \
    X(fm, ListJobs, job_handlers_list, .permission = REQUIRES_READ, .audits_only_failures = true,  \
      .is_polled = true)                                                                           \
    X(fm, GetJobResult, job_handlers_get_result, .permission = REQUIRES_READ)                      \
    X(fm, FetchPacked, job_handlers_fetch_packed, .permission = REQUIRES_READ)                     \
    X(fm, CancelJob, job_handlers_cancel, .permission = REQUIRES_READ)                             \
    X(fm, DeleteJob, job_handlers_delete, .permission = REQUIRES_READ)

DEFINE_OPERATION_TABLE(operations, OPERATIONS);

DEFINE_HANDLER_ADAPTER(fm, Upload, upload_handlers_put)

static const Operation put_operation =
    OPERATION(fm, Upload, upload_handlers_put_adapter, .permission = REQUIRES_WRITE);

static bool reload_config(void *context, ConfigFile *file, GError **error)
{
    const Proxy *proxy = context;
    g_autoptr(SiteRegistry) staged_registry =
        site_registry_stage(proxy->site_registry, file, error);
    return staged_registry != nullptr && accounts_reload(proxy->accounts, file, error) &&
           enrollment_service_reload(proxy->enrollment_service, staged_registry, error);
}

static void write_metrics(void *context, GString *text)
{
    const Proxy *proxy = context;
    runner_write_metrics(proxy->runner, text);
    delivery_service_write_metrics(proxy->deliveries, text);
}

static void run_maintenance(void *context)
{
    const Proxy *proxy = context;
    clock_monitor_check(proxy->clock_monitor);
    accounts_expire_throttle(proxy->accounts);
    paged_result_store_expire(proxy->paged_results);
    site_listener_renew_certificates(proxy->site_listener);
    index_cache_expire(proxy->knowledge_service->index_cache);
}

static bool start_background_tasks(void *context, GError **error)
{
    Proxy *proxy = context;
    clock_monitor_check(proxy->clock_monitor);
    proxy->refresher = cache_refresher_start(proxy->runner, proxy->cache,
                                             proxy->cache_limits.refresh_interval_s, error);
    if (proxy->refresher == nullptr || !cache_start(proxy->cache, error) ||
        !site_listener_open(proxy->site_listener, control_handlers_dispatch, proxy, error))
        return false;
    proxy->recovery = recovery_start(proxy, error);
    /*
     * Start the queue last; otherwise a deleted user's jobs could run with the permissions of a new
     * user of the same name.
     */
    return proxy->recovery != nullptr && processes_start(proxy->processes, error) &&
           watches_start(proxy->watches, error) &&
           accounts_start(proxy->accounts, (UserCleanupCallback){user_cleanup_discard, proxy},
                          error) &&
           delivery_service_start(proxy->deliveries, error) && queue_start(proxy->queue, error);
}

static void prepare_stop(void *context)
{
    queue_pause(((const Proxy *)context)->queue);
}

static bool open_runner(Proxy *proxy, ConfigFile *file, const char *directory, GError **error)
{
    JobLimits job_limits = {0};
    QueueLimits queue_limits = {0};
    if (!settings_read_unnamed_section(job_settings, file, "jobs", &job_limits, error) ||
        !settings_read_unnamed_section(plugin_settings, file, "plugins", &proxy->plugins, error) ||
        !settings_read_unnamed_section(queue_settings, file, "queue", &queue_limits, error) ||
        !settings_read_unnamed_section(cache_settings, file, "cache", &proxy->cache_limits, error))
        return false;
    proxy->cache = cache_open(directory, proxy->site_registry, &proxy->cache_limits, error);
    if (proxy->cache == nullptr)
        return false;
    proxy->release_store = release_store_open(directory, error);
    if (proxy->release_store == nullptr)
        return false;
    proxy->runner = runner_new(proxy->site_registry, proxy->cache, proxy->release_store,
                               proxy->knowledge_service->knowledge, proxy->accounts, proxy->audit,
                               &proxy->plugins, &job_limits);
    proxy->queue = queue_open(directory, proxy->runner, proxy->knowledge_service->knowledge,
                              &queue_limits, error);
    return proxy->queue != nullptr;
}

static bool open_watches(Proxy *proxy, ConfigFile *file, const char *directory, GError **error)
{
    proxy->watch_limits = g_new0(WatchLimits, 1);
    if (!settings_read_unnamed_section(watch_settings, file, "watches", proxy->watch_limits, error))
        return false;
    proxy->events = events_open(directory, proxy->watch_limits->max_log_bytes, error);
    proxy->watches = proxy->events != nullptr ? watches_open(proxy, error) : nullptr;
    return proxy->watches != nullptr;
}

static bool recover_state(ConfigFile *file, GError **error)
{
    g_autofree char *state_directory = daemon_get_state_directory(file);
    return restore_finish(state_directory, error) &&
           site_store_merge_backup(state_directory, error);
}

static bool start_proxy(ConfigFile *file, Service *service, GError **error)
{
    Proxy *proxy = g_new0(Proxy, 1);
    *service = (Service){.wsdl = "fedmine.wsdl",
                         .operations = operations,
                         .put_operation = &put_operation,
                         .context = proxy,
                         .authenticate = authorization_authenticate_user,
                         .authorize = authorization_check_operation,
                         .reload = reload_config,
                         .find_page = console_get_page,
                         .write_metrics = write_metrics,
                         .start_threads = start_background_tasks,
                         .prepare_stop = prepare_stop,
                         .run_maintenance = run_maintenance};
    PagingLimits paging_limits = {0};
    if (!settings_read_unnamed_section(paging_settings, file, "pages", &paging_limits, error))
        return false;
    g_autofree char *state_directory = daemon_get_state_directory(file);
    proxy->accounts = accounts_open(file, state_directory, error);
    if (proxy->accounts != nullptr)
        service->audit = proxy->audit = audit_open(file, state_directory, error);
    proxy->knowledge_service =
        proxy->audit != nullptr ? knowledge_service_open(file, proxy->accounts, error) : nullptr;
    proxy->site_registry =
        proxy->knowledge_service != nullptr ? site_registry_read(file, error) : nullptr;
    if (proxy->site_registry == nullptr)
        return false;
    proxy->site_listener = site_listener_new(file, proxy->site_registry);
    proxy->enrollment_service =
        enrollment_service_open(state_directory, proxy->site_registry, error);
    proxy->memberships =
        proxy->enrollment_service != nullptr ? proxy->enrollment_service->memberships : nullptr;
    if (proxy->memberships == nullptr || !open_runner(proxy, file, state_directory, error) ||
        !open_watches(proxy, file, state_directory, error))
        return false;
    proxy->deliveries = delivery_service_open(proxy, file, state_directory, error);
    if (proxy->deliveries == nullptr)
        return false;
    proxy->processes = processes_open(proxy, file, state_directory, error);
    if (proxy->processes == nullptr)
        return false;
    proxy->clock_monitor = clock_monitor_new(proxy, state_directory);
    proxy->paged_results = paged_result_store_new(&paging_limits);
    return true;
}

static void stop_proxy(void *context)
{
    Proxy *proxy = context;
    /*
     * Stop the queue and the watches before the site listener; otherwise they would report
     * reverse-connected sites as failed.
     */
    queue_close(proxy->queue);
    watches_stop(proxy->watches);
    recovery_stop(proxy->recovery);
    site_listener_free(proxy->site_listener);
    watches_free(proxy->watches);
    paged_result_store_free(proxy->paged_results);
    processes_stop(proxy->processes);
    queue_free(proxy->queue);
    processes_free(proxy->processes);
    delivery_service_free(proxy->deliveries);
    cache_refresher_stop(proxy->refresher);
    events_free(proxy->events);
    g_free(proxy->watch_limits);
    clock_monitor_free(proxy->clock_monitor);
    runner_free(proxy->runner);
    release_store_free(proxy->release_store);
    settings_clear(plugin_settings, &proxy->plugins);
    cache_free(proxy->cache);
    enrollment_service_free(proxy->enrollment_service);
    site_registry_free(proxy->site_registry);
    knowledge_service_free(proxy->knowledge_service);
    audit_free(proxy->audit);
    accounts_free(proxy->accounts);
    g_free(proxy);
}

const Daemon proxy_daemon = {
    .sections = config_sections,
    .recover_state = recover_state,
    .start = start_proxy,
    .stop = stop_proxy,
};
