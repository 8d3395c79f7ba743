#include "agent/daemon/job_handlers.h"

#include "agent/daemon/dataset_state.h"
#include "agent/daemon/policy_enforcement.h"
#include "agent/publication/stream_blocks.h"
#include "agent/summaries/history_step_handler.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/mining/sketches/history_steps.h"

/* Pins the baskets in the query's time range. The version remains that of the full dataset. */
static struct site__State *pin_snapshot_for_query(ServerCall *call, const char *dataset,
                                                  const Query *query, Budget *budget,
                                                  SourcePin *pin, GError **error)
{
    const Agent *agent = call->context;
    Stream *stream = dataset_state_find_stream(call, dataset);
    if (stream == nullptr)
        return dataset_state_pin(call, dataset, query, budget, pin, error)
                   ? dataset_state_from_pin(call, pin)
                   : nullptr;
    server_call_cancel_on_disconnect(call, budget);
    PublishRequest request =
        policy_enforcement_begin_request(agent->config.policy, agent->publisher);
    bool is_pinned = request.floor > 1
                         ? stream_blocks_pin(&request, stream, query, budget, pin, error)
                         : stream_handlers_pin_window(stream, query, budget, pin, error);
    return is_pinned ? dataset_state_from_pin(call, pin) : nullptr;
}

static struct site__State *open_masked_job(ServerCall *call, PrivateDataset *private_dataset,
                                           const char *name, const Query *query,
                                           unsigned thread_count, Budget *budget, GError **error)
{
    const Agent *agent = call->context;
    g_autoptr(Budget) read_budget = budget_new(agent->config.max_memory_bytes, 0);
    server_call_cancel_on_disconnect(call, read_budget);
    g_auto(SourcePin) pin = {0};
    PublishRequest request =
        policy_enforcement_begin_request(agent->config.policy, agent->publisher);
    StepExecutor *job = private_dataset_open_job(private_dataset, &request, query, thread_count,
                                                 read_budget, budget, &pin, error);
    server_call_cancel_on_disconnect(call, budget);
    return job != nullptr && job_table_add(agent->jobs, name, job, error)
               ? dataset_state_from_masked_pin(call, &pin)
               : nullptr;
}

/* Pins an empty snapshot for a job on summaries, so that the job reads none of the stream. */
static struct site__State *pin_summary(ServerCall *call, const char *dataset, Budget *budget,
                                       SourcePin *pin, GError **error)
{
    const Agent *agent = call->context;
    Stream *stream = summary_store_find_stream(agent->summary_store, dataset, error);
    uint32_t floor = policy_get_floor(agent->config.policy);
    if (stream != nullptr && floor > 1) {
        error_set(error, ERROR_FORBIDDEN,
                  "the site's minimum cell size (floor = %u) forbids summaries, which change with "
                  "each event; mine "
                  "the retained events with itemsets or rules instead",
                  floor);
        return nullptr;
    }
    pin->snapshot = stream != nullptr ? snapshot_new(nullptr, 0, budget, error) : nullptr;
    if (pin->snapshot == nullptr)
        return nullptr;
    enum xsd__boolean is_case_folded = soap_types_from_bool(stream_folds_case(stream));
    /*
     * Report a basket count of 0 or 1, because the number of baskets in the stream's history can
     * exceed the size limit of a job.
     */
    struct site__State state = {
        .baskets = (LONG64)MIN(stream_get_state(stream).retained_range.end, 1),
        .version = "",
        .asOf = g_get_real_time(),
        .folded = soap_types_copy(call->soap, &is_case_folded, sizeof is_case_folded)};
    return soap_types_copy(call->soap, &state, sizeof state);
}

static struct site__State *open_distributed_job(ServerCall *call,
                                                const struct _site__OpenJob *request,
                                                Source *source, const Query *query, Budget *budget,
                                                GError **error)
{
    const Agent *agent = call->context;
    g_auto(SourcePin) pin = {0};
    if (!dataset_state_pin(call, request->dataset, nullptr, nullptr, &pin, error))
        return nullptr;
    server_call_cancel_on_disconnect(call, budget);
    StepExecutor *job = dataset_distributor_open_job(source, &pin, query, budget, error);
    if (job == nullptr) {
        policy_redact_error(agent->config.policy, error);
        return nullptr;
    }
    struct site__State *state = dataset_state_from_pin(call, &pin);
    LONG64 slice_bytes = (LONG64)job->slice_bytes;
    state->sliceBytes = soap_types_copy(call->soap, &slice_bytes, sizeof slice_bytes);
    return job_table_add(agent->jobs, string_or_empty(request->job), job, error) ? state : nullptr;
}

static struct site__State *open_unmasked_job(ServerCall *call, const struct _site__OpenJob *request,
                                             const Query *query, const Plugin *plugin,
                                             unsigned thread_count, Budget *budget, GError **error)
{
    const Agent *agent = call->context;
    const char *dataset = string_or_empty(request->dataset);
    bool is_summary_job = g_strcmp0(request->operation, HISTORY_SUMMARY) == 0;
    g_autoptr(Source) source =
        dataset_registry_get_distributed_source(agent->dataset_registry, dataset);
    if (!is_summary_job && source != nullptr)
        return open_distributed_job(call, request, source, query, budget, error);
    uint64_t removal_count = snapshot_history_get_removal_count(
        summary_store_get_snapshot_history(agent->summary_store));
    g_auto(SourcePin) pin = {0};
    struct site__State *state =
        is_summary_job ? pin_summary(call, dataset, budget, &pin, error)
                       : pin_snapshot_for_query(call, dataset, query, budget, &pin, error);
    if (state == nullptr)
        return nullptr;
    SiteJob *job = site_job_new(pin.snapshot, plugin, thread_count, budget);
    /* The counts in the changed baskets alone could be below a minimum cell size. */
    bool permits_updates = policy_get_floor(agent->config.policy) <= 1 && !is_summary_job &&
                           query->type->input == INPUT_BASKETS;
    g_autofree char *scope = permits_updates ? snapshot_history_format_scope(query) : nullptr;
    job->history = history_step_handler_new(
        agent->summary_store,
        &(HistoryJob){dataset, scope, pin.version, pin.snapshot, removal_count, is_summary_job},
        budget);
    return job_table_add(agent->jobs, string_or_empty(request->job), &job->executor, error)
               ? state
               : nullptr;
}

static struct site__State *open_exact_job(ServerCall *call, const struct _site__OpenJob *request,
                                          const Query *query, GError **error)
{
    const Agent *agent = call->context;
    const PluginCall *plugin_call = &query->plugin;
    g_autoptr(Plugin) plugin =
        plugin_call->name != nullptr
            ? plugin_directory_find(&agent->config.plugins, plugin_call->name, plugin_call->version,
                                    error)
            : nullptr;
    if (plugin_call->name != nullptr && plugin == nullptr)
        return nullptr;
    unsigned thread_count = (unsigned)agent->config.thread_count;
    if (query->threads != 0)
        thread_count = MIN(thread_count, query->threads);
    g_autoptr(Budget) budget = budget_new(agent->config.max_memory_bytes, 0);
    g_autoptr(PrivateDataset) private_dataset =
        private_datasets_find(agent->config.private_datasets, string_or_empty(request->dataset));
    return private_dataset != nullptr
               ? open_masked_job(call, private_dataset, string_or_empty(request->job), query,
                                 thread_count, budget, error)
               : open_unmasked_job(call, request, query, plugin, thread_count, budget, error);
}

bool job_handlers_open_with(JobOpener open_job, ServerCall *call,
                            const struct _site__OpenJob *request,
                            struct _site__OpenJobResponse *response, GError **error)
{
    const Agent *agent = call->context;
    g_autoptr(Query) query = soap_types_decode_query(request->query, error);
    if (query == nullptr ||
        !policy_authorize_job(agent->config.policy, call, request, query, error))
        return false;
    response->state = open_job(call, request, query, error);
    /*
     * If the proxy has disconnected, its CloseJob may have arrived before the job was registered.
     * This check cancels the job in that case.
     */
    disconnect_monitor_check(call->disconnect_monitor);
    bool is_open = response->state != nullptr;
    g_autofree char *outcome = is_open ? g_strdup("opened") : log_format_status(*error);
    log_write(LOG_LEVEL_INFO, (LogFields){.job = request->job, .user = request->user},
              "job %s: %s of %s for %s: %s", string_or_empty(request->job), query->type->name,
              string_or_empty(request->dataset), string_or_empty(request->user), outcome);
    return is_open;
}

bool job_handlers_open(ServerCall *call, const struct _site__OpenJob *request,
                       struct _site__OpenJobResponse *response, GError **error)
{
    return job_handlers_open_with(open_exact_job, call, request, response, error);
}

bool job_handlers_run_step(ServerCall *call, const struct _site__Step *request,
                           struct _site__StepResponse *response, GError **error)
{
    const Agent *agent = call->context;
    server_call_set_audit_job(call, request->job);
    g_autoptr(OpenJob) job = job_table_acquire(agent->jobs, string_or_empty(request->job), error);
    if (job == nullptr)
        return false;
    server_call_cancel_on_disconnect(call, job->executor->budget);
    g_auto(Buffer) step_bytes = {.budget = job->executor->budget};
    g_auto(Buffer) reply = {.budget = job->executor->budget};
    if (server_call_receive_attachment(call, request->step, &step_bytes, error) &&
        policy_authorize_step(agent->config.policy, &step_bytes, error) &&
        step_executor_execute(job->executor, step_bytes.data, step_bytes.size, &reply, error)) {
        response->reply = server_call_attach(call, &reply);
        /*
         * The proxy reads its sites sequentially, so a slow site can delay the reading of this
         * reply.
         */
        call->channel->stream->wait_options.timeout_s = agent->config.job_expiry_s;
        call->channel->stream->wait_options.setting_name = "job-expiry";
        return true;
    }
    g_autofree char *outcome = log_format_status(*error);
    log_write(LOG_LEVEL_WARNING, (LogFields){.job = request->job}, "job %s: %s", request->job,
              outcome);
    return false;
}

bool job_handlers_close(ServerCall *call, const struct _site__CloseJob *request,
                        struct _site__CloseJobResponse *response, [[maybe_unused]] GError **error)
{
    const Agent *agent = call->context;
    response->found =
        soap_types_from_bool(job_table_close(agent->jobs, string_or_empty(request->job)));
    return true;
}

bool job_handlers_handle_ping(ServerCall *call, [[maybe_unused]] const struct _site__Ping *request,
                              struct _site__PingResponse *response, [[maybe_unused]] GError **error)
{
    const Agent *agent = call->context;
    response->capabilities = (char *)capabilities_get_names();
    response->openJobs = (int)job_table_count_jobs(agent->jobs);
    return true;
}
