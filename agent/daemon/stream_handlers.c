#include "agent/daemon/stream_handlers.h"

#include "agent/daemon/policy_enforcement.h"
#include "agent/publication/stream_blocks.h"
#include "agent/streams/admission_control.h"
#include "agent/streams/stream_delete.h"
#include "agent/streams/stream_threads.h"
#include "agent/streams/windows.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/query/floor.h"
#include "common/query/query_time.h"
#include "common/soap/soap_events.h"

struct Collector {
    const AgentConfig *config;
    DatasetRegistry *datasets;
    Publisher *publisher;
    Streams *streams;
    StreamThreads *threads;
};

Collector *stream_handlers_open(ConfigFile *file, const char *state_directory,
                                const AgentConfig *config, DatasetRegistry *datasets,
                                Publisher *publisher, GError **error)
{
    Streams *streams = streams_open(file, state_directory, config->max_memory_bytes, error);
    if (streams == nullptr)
        return nullptr;
    dataset_registry_set_streams(datasets, streams);
    return g_memdup2(&(Collector){config, datasets, publisher, streams, nullptr},
                     sizeof(Collector));
}

bool stream_handlers_start(Collector *collector, GError **error)
{
    collector->threads = stream_threads_start(collector->streams, error);
    return collector->threads != nullptr;
}

void stream_handlers_free(Collector *collector)
{
    if (collector == nullptr)
        return;
    stream_threads_stop(collector->threads);
    streams_free(collector->streams);
    g_free(collector);
}

Streams *stream_handlers_get_streams(const Collector *collector)
{
    return collector->streams;
}

static void override_setting(char **setting, const char *value)
{
    if (value == nullptr)
        return;
    g_free(*setting);
    *setting = g_strdup(value);
}

bool stream_handlers_apply_address(const Collector *collector, ServerSettings *settings)
{
    const StreamConfig *config = &collector->streams->config;
    override_setting(&settings->listen, config->listen_url);
    override_setting(&settings->certificate, config->certificate);
    override_setting(&settings->key, config->key);
    return config->listen_url != nullptr;
}

static Budget *create_call_budget(const Collector *collector, ServerCall *call)
{
    Budget *budget = budget_new(collector->config->max_memory_bytes, 0);
    server_call_cancel_on_disconnect(
        call, server_call_take_ownership(call, budget, (GDestroyNotify)budget_unref));
    return budget;
}

static bool check_append_target(const Collector *collector, ServerCall *call, const char *dataset,
                                const char *id, GError **error)
{
    server_call_set_audit_subject(call, dataset, id);
    if (!soap_events_check_names(dataset, id, error) ||
        !private_datasets_check_public(collector->config->private_datasets, dataset, "appends",
                                       error) ||
        !policy_check(collector->config->policy, dataset, "append", error) ||
        !stream_config_check_append(&collector->streams->config, dataset, error))
        return false;
    return !dataset_registry_has_dataset(collector->datasets, dataset) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is a file or table dataset at this site, not a stream; upload to it, "
                     "or append under another name",
                     dataset);
}

struct fm__Receipt *collector_append(Collector *collector, ServerCall *call, const char *dataset,
                                     const char *id, const Buffer *batch, GError **error)
{
    g_autoptr(Budget) budget = budget_new(collector->config->max_memory_bytes, 0);
    PendingAppend pending_append = {.id = id};
    if (!check_append_target(collector, call, dataset, id, error) ||
        !admission_control_append(collector->streams, dataset, batch, &pending_append, budget,
                                  error))
        return nullptr;
    const AppendResult *result = &pending_append.result;
    struct fm__Receipt soap_result = {(LONG64)result->n_accepted, (LONG64)result->n_filtered,
                                      (LONG64)result->n_late, (LONG64)result->n_overload_dropped,
                                      soap_types_from_bool(result->is_duplicate)};
    return soap_types_copy(call->soap, &soap_result, sizeof soap_result);
}

struct fm__Receipt *collector_append_packed(Collector *collector, ServerCall *call,
                                            const char *dataset, const char *id,
                                            const struct fm__Packed *batch, GError **error)
{
    g_autoptr(Budget) receive_budget = budget_new(BATCH_MAX_BYTES, 0);
    g_auto(Buffer) bytes = {.budget = receive_budget};
    return server_call_receive_attachment(call, batch, &bytes, error)
               ? collector_append(collector, call, dataset, id, &bytes, error)
               : nullptr;
}

bool stream_handlers_erase_stream(Collector *collector, ServerCall *call,
                                  const struct _site__EraseStream *request,
                                  struct _site__EraseStreamResponse *response, GError **error)
{
    Streams *streams = collector->streams;
    const char *dataset = request->dataset;
    server_call_set_audit_subject(call, dataset, nullptr);
    server_call_set_audit_user(call, request->user);
    if (!soap_events_check_names(dataset, nullptr, error) ||
        !private_datasets_check_public(collector->config->private_datasets, dataset, "removals",
                                       error) ||
        !policy_check(collector->config->policy, dataset, "remove-stream", error))
        return false;
    if (dataset_registry_has_dataset(collector->datasets, dataset))
        return error_set(error, ERROR_BAD_REQUEST,
                         "\"%s\" is a file or table dataset at this site, not a stream", dataset);
    bool stream_exists = streams_find(streams, dataset) != nullptr;
    if (stream_exists && !stream_config_is_accepted(&streams->config, dataset))
        return error_set(error, ERROR_FORBIDDEN,
                         "the site does not allow changes to \"%s\" (accept in [collector])",
                         dataset);
    if (!stream_delete_run(streams, dataset, error))
        return false;
    if (stream_exists)
        log_write(LOG_LEVEL_INFO, (LogFields){.user = request->user}, "stream %s: removed for %s",
                  dataset, request->user != nullptr ? request->user : "nobody");
    response->removed = soap_types_from_bool(stream_exists);
    response->remains = soap_types_from_bool(streams_find(streams, dataset) != nullptr);
    return true;
}

bool stream_handlers_pin_window(Stream *stream, const Query *query, Budget *budget, SourcePin *pin,
                                GError **error)
{
    StreamState state;
    pin->snapshot_time_us = g_get_real_time();
    pin->snapshot = stream_read_window(stream, query, budget, &state, error);
    if (pin->snapshot != nullptr)
        pin->version = stream_format_version(stream, &state);
    return pin->snapshot != nullptr;
}

static struct site__State *get_published_state(const Collector *collector, ServerCall *call,
                                               const PublishRequest *request, Stream *stream,
                                               bool should_count_items, GError **error)
{
    StreamState state = stream_get_state(stream);
    StreamPublication publication;
    uint64_t item_count = 0;
    if (should_count_items
            ? !stream_blocks_count_items(request, stream, create_call_budget(collector, call),
                                         &publication, &item_count, error)
            : !publisher_publish_stream(request, stream, &state, &publication, error))
        return nullptr;
    struct site__State soap_result = {
        .baskets = (LONG64)(publication.sequence_range.end - publication.sequence_range.first),
        .distinctItems = (LONG64)item_count,
        .version = soap_types_copy_string(call->soap, publication.version),
        .asOf = publication.snapshot_time_us};
    return policy_filter_state(collector->config->policy, call,
                               soap_types_copy(call->soap, &soap_result, sizeof soap_result));
}

struct site__State *stream_handlers_get_state(Collector *collector, ServerCall *call,
                                              Stream *stream, bool should_count_items,
                                              GError **error)
{
    Policy *policy = collector->config->policy;
    PublishRequest request = policy_enforcement_begin_request(policy, collector->publisher);
    if (request.floor > 1)
        return get_published_state(collector, call, &request, stream, should_count_items, error);
    struct site__State *soap_result = soap_types_alloc(call->soap, 1, sizeof *soap_result);
    soap_result->asOf = g_get_real_time();
    StreamState state = stream_get_state(stream);
    uint64_t n_items = 0;
    if (should_count_items &&
        !stream_count_items(stream, create_call_budget(collector, call), &state, &n_items, error))
        return nullptr;
    g_autofree char *version = stream_format_version(stream, &state);
    soap_result->baskets = (LONG64)(state.retained_range.end - state.retained_range.first);
    soap_result->distinctItems = (LONG64)n_items;
    soap_result->version = soap_types_copy_string(call->soap, version);
    return soap_result;
}

static char *format_count(ServerCall *call, uint32_t floor, uint64_t count)
{
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, count);
    return floor_suppresses_count(floor, count) ? nullptr
                                                : soap_types_copy_string(call->soap, text);
}

bool stream_handlers_describe(Collector *collector, ServerCall *call,
                              const struct _site__DescribeStream *request,
                              struct _site__DescribeStreamResponse *response, GError **error)
{
    Policy *policy = collector->config->policy;
    const char *dataset = request->dataset != nullptr ? request->dataset : "";
    Stream *stream = streams_find(collector->streams, dataset);
    if (stream == nullptr)
        return true;
    StreamState state = stream_get_state(stream);
    PublishRequest publish_request = policy_enforcement_begin_request(policy, collector->publisher);
    uint32_t floor = publish_request.floor;
    if (!policy_check(policy, dataset, nullptr, error) ||
        (floor > 1 && !stream_blocks_get_state(&publish_request, stream,
                                               create_call_budget(collector, call), &state, error)))
        return false;
    uint64_t n_baskets = state.retained_range.end - state.retained_range.first;
    bool has_timestamp = state.newest_us != INT64_MIN;
    g_autofree char *newest_time_text =
        query_time_format((TimeBound){has_timestamp, state.newest_us});
    struct fm__StreamStatus status = {
        .dataset = request->dataset,
        .site = "",
        .baskets = format_count(call, floor, n_baskets),
        .bytes = format_count(call, floor, state.size_bytes),
        .newest = soap_types_copy_string(call->soap, newest_time_text),
        .dropped = format_count(call, floor, state.retained_range.first),
        .filtered = format_count(call, floor, state.n_filtered),
        .late = format_count(call, floor, state.n_late),
        .shed = format_count(call, floor, state.n_overload_dropped),
        .bad = format_count(call, floor, state.n_invalid)};
    if (stream->is_stalled)
        status.problem = "cannot tail the stream's log file; see the agent's log for the cause";
    response->stream = soap_types_copy(call->soap, &status, sizeof status);
    if (has_timestamp)
        response->newestTime =
            soap_types_copy(call->soap, &(LONG64){state.newest_us}, sizeof(LONG64));
    return true;
}

bool stream_handlers_aggregate(Collector *collector, ServerCall *call,
                               const struct _site__AggregateWindow *request,
                               struct _site__AggregateWindowResponse *response, GError **error)
{
    Policy *policy = collector->config->policy;
    const char *dataset = request->dataset != nullptr ? request->dataset : "";
    server_call_set_audit_subject(call, dataset, nullptr);
    server_call_set_audit_user(call, request->user);
    g_autoptr(Query) query = soap_types_decode_query(request->query, error);
    if (query != nullptr)
        server_call_audit_query(call, query);
    g_autofree char *period = request->every > 0 ? g_strdup_printf("%ds", request->every) : nullptr;
    server_call_audit_parameter(call, "field", request->field);
    server_call_audit_parameter(call, "per-key",
                                request->perKey == xsd__boolean__true_ ? "true" : nullptr);
    server_call_audit_parameter(call, "every", period);
    if (query == nullptr ||
        !private_datasets_check_public(collector->config->private_datasets, dataset, "aggregates",
                                       error) ||
        !policy_check_query(policy, dataset, "aggregate", query, error))
        return false;
    Stream *stream = streams_find(collector->streams, dataset);
    if (stream == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "\"%s\" is not a stream at this site, so it has no events to aggregate",
                         dataset);
    Budget *budget = create_call_budget(collector, call);
    g_autoptr(Aggregate) aggregate = aggregate_new(budget);
    AggregateSpec spec = {request->field, request->perKey == xsd__boolean__true_,
                          (int64_t)MAX(request->every, 0) * G_USEC_PER_SEC};
    PublishRequest publish_request = policy_enforcement_begin_request(policy, collector->publisher);
    TimeInterval covered_interval = {};
    if (publish_request.floor > 1
            ? !stream_blocks_aggregate(&publish_request, stream, query, &spec, aggregate,
                                       &covered_interval, budget, error)
            : !stream_aggregate(stream, query, &spec, aggregate, budget, error))
        return false;
    if (publish_request.floor > 1 && (query->from.is_set || query->before.is_set)) {
        struct site__TimeInterval soap_result = {covered_interval.from_us,
                                                 covered_interval.before_us};
        response->covered = soap_types_copy(call->soap, &soap_result, sizeof soap_result);
    }
    g_auto(Buffer) packed = {.budget = budget};
    aggregate_pack(aggregate, &packed);
    if (!budget_check(budget, error))
        return false;
    response->rows = server_call_attach(call, &packed);
    return true;
}
