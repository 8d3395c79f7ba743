#include "proxy/handlers/aggregate_handler.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/events/aggregate.h"
#include "common/formats/value_format.h"
#include "common/query/query_time.h"
#include "common/query/query_value.h"
#include "common/query/window.h"
#include "proxy/sites/window_resolver.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"
#include "proxy/soap/removal_retry.h"
#include "proxy/soap/soap_query.h"

/*
 * The state of the AggregateWindow call to one site. The requests to all sites are sent before any
 * reply is read.
 */
typedef struct {
    AgentRequest agent_request;
    ClientCall *client_call;
    GError *failure;
} AggregateCall;

static void aggregate_call_free(void *pointer)
{
    AggregateCall *site_call = pointer;
    client_call_free(site_call->client_call);
    g_clear_error(&site_call->failure);
    g_free(site_call);
}

static Query *read_window_query(const struct _fm__Aggregate *request, GError **error)
{
    struct _fm__MineItemsets itemsets_request = {.options = request->options};
    SoapQuery soap_query;
    if (!soap_query_read(QUERY_KIND_ITEMSETS, &itemsets_request, &soap_query, error))
        return nullptr;
    g_autoptr(Query) query = soap_query.query;
    if (query->level == nullptr && !query->has_per_site_counts &&
        query->save_target.path == nullptr)
        return g_steal_pointer(&query);
    error_set(error, ERROR_BAD_REQUEST, "level, per-site and save do not apply to aggregates");
    return nullptr;
}

static bool read_periods(const struct _fm__Aggregate *request, uint32_t *period_s,
                         uint32_t *moving_window_period_count, GError **error)
{
    if (request->every != nullptr &&
        !value_span.parse(&value_span, request->every, period_s, error)) {
        g_prefix_error(error, "every: ");
        return false;
    }
    return request->moving == nullptr ||
           (request->every != nullptr &&
            value_number.parse(&value_number, request->moving, moving_window_period_count,
                               nullptr) &&
            *moving_window_period_count <= AGGREGATE_MAX_MOVING_PERIODS) ||
           error_set(
               error, ERROR_BAD_REQUEST,
               "moving: must be from 1 to %d periods, and requires every to set the period length",
               AGGREGATE_MAX_MOVING_PERIODS);
}

/*
 * The union of the time ranges that the sites' rows cover. The initial value is {INT64_MAX,
 * INT64_MIN}.
 */
typedef struct {
    int64_t from_us, before_us;
    /* Whether at least one site returned rows for the query's entire time range. */
    bool is_full_range;
} CoveredRange;

static void receive_rows(AggregateCall *site_call, Aggregate *aggregate,
                         CoveredRange *covered_range)
{
    const struct _site__AggregateWindowResponse *response = client_call_receive(
        site_call->client_call, SOAP_TYPE__site__AggregateWindowResponse, &site_call->failure);
    g_auto(Buffer) packed = {.budget = site_call->agent_request.budget};
    if (response == nullptr ||
        !client_call_receive_attachment(site_call->client_call, response->rows, &packed,
                                        &site_call->failure))
        return;
    if (response->covered != nullptr) {
        covered_range->from_us = MIN(covered_range->from_us, response->covered->from);
        covered_range->before_us = MAX(covered_range->before_us, response->covered->before);
    } else {
        covered_range->is_full_range = true;
    }
    ByteReader in = byte_reader_from_bytes(packed.data, packed.size);
    aggregate_merge(aggregate, &in, &site_call->failure);
}

/*
 * Sends `site_request` to each of `site_clients` and merges the returned rows into `aggregate`.
 * Restricts the time range of `query` to the range that the sites cover.
 */
static bool collect_rows_from_sites(ServerCall *call, const GPtrArray *site_clients,
                                    const struct _site__AggregateWindow *site_request, Query *query,
                                    Aggregate *aggregate, Budget *budget,
                                    struct _fm__AggregateResponse *response, GError **error)
{
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(aggregate_call_free);
    for (guint i = 0; i < site_clients->len; i++) {
        AggregateCall *site_call = g_memdup2(
            &(AggregateCall){.agent_request = {site_clients->pdata[i], budget}}, sizeof *site_call);
        g_ptr_array_add(calls, site_call);
        site_call->client_call =
            agent_request_begin(&site_call->agent_request, &site_call->failure);
        if (site_call->client_call != nullptr)
            client_call_send(site_call->client_call, SOAP_TYPE__site__AggregateWindow, site_request,
                             &site_call->failure);
    }
    CoveredRange covered_range = {INT64_MAX, INT64_MIN, false};
    response->missingSite = soap_types_alloc(call->soap, calls->len, sizeof(char *));
    for (guint i = 0; i < calls->len; i++) {
        AggregateCall *site_call = calls->pdata[i];
        const char *name = site_call->agent_request.site_client->name;
        if (site_call->failure == nullptr)
            receive_rows(site_call, aggregate, &covered_range);
        if (site_call->failure == nullptr)
            continue;
        response->missingSite[response->__sizemissingSite++] =
            soap_types_copy_string(call->soap, name);
        if ((guint)response->__sizemissingSite < calls->len &&
            stream_can_skip_site(query, site_call->failure))
            continue;
        if (!budget_is_stopped(budget))
            error_set_site(&site_call->failure, name);
        g_propagate_error(error, g_steal_pointer(&site_call->failure));
        return false;
    }
    if (!covered_range.is_full_range && covered_range.from_us < covered_range.before_us) {
        query->from = (TimeBound){true, covered_range.from_us};
        query->before = (TimeBound){true, covered_range.before_us};
    }
    return true;
}

static char *double_to_soap(struct soap *soap, double value)
{
    char text[TEXT_NUMBER_BYTES + 1];
    *value_format_double(text, value) = '\0';
    return soap_types_copy_string(soap, text);
}

static char *time_to_soap(struct soap *soap, TimeBound time)
{
    g_autofree char *text = query_time_format(time);
    return soap_types_copy_string(soap, text);
}

static struct fm__AggregateRow row_to_soap(struct soap *soap, const AggregateRow *row,
                                           const struct _site__AggregateWindow *site_request)
{
    char count_text[TEXT_NUMBER_BYTES + 1];
    *value_format_integer(count_text, row->count) = '\0';
    struct fm__AggregateRow soap_row = {
        .key = *row->key != '\0' ? soap_types_copy_string(soap, row->key) : nullptr,
        .period = time_to_soap(soap, (TimeBound){site_request->every != 0, row->period_us}),
        .count = soap_types_copy_string(soap, count_text)};
    if (site_request->field != nullptr) {
        soap_row.sum = double_to_soap(soap, row->sum);
        soap_row.min_ = double_to_soap(soap, row->min);
        soap_row.max_ = double_to_soap(soap, row->max);
        soap_row.mean = double_to_soap(soap, row->sum / (double)row->count);
    }
    return soap_row;
}

static void audit_aggregate_parameters(ServerCall *call, const struct _fm__Aggregate *request,
                                       const Query *query)
{
    bool is_grouped_by_key = request->perKey != nullptr && *request->perKey == xsd__boolean__true_;
    server_call_audit_query(call, query);
    server_call_audit_parameter(call, "field", request->field);
    server_call_audit_parameter(call, "per-key", is_grouped_by_key ? "true" : nullptr);
    server_call_audit_parameter(call, "every", request->every);
    server_call_audit_parameter(call, "moving", request->moving);
}

static bool compute_aggregate(ServerCall *call, const struct _fm__Aggregate *request,
                              struct _fm__AggregateResponse *response, GError **error)
{
    server_call_set_audit_subject(call, request->dataset, nullptr);
    g_autoptr(Query) query = read_window_query(request, error);
    if (query == nullptr)
        return false;
    audit_aggregate_parameters(call, request, query);
    const Dataset *dataset =
        authorization_get_dataset(call, request->dataset, PERMISSION_READ, error);
    uint32_t period_s = 0;
    uint32_t moving_window_period_count = 1;
    Budget *budget = proxy_new_call_budget(call);
    if (dataset == nullptr ||
        !read_periods(request, &period_s, &moving_window_period_count, error) ||
        !window_resolver_resolve_bounds(dataset, query, budget, error))
        return false;
    g_autofree char *field =
        request->field != nullptr
            ? item_normalize(request->field, strlen(request->field), true, error)
            : nullptr;
    g_autoptr(GPtrArray) site_clients =
        *error == nullptr ? stream_select_sites(dataset, query, error) : nullptr;
    struct _site__AggregateWindow site_request = {dataset->name,
                                                  soap_types_copy_string(call->soap, call->user),
                                                  soap_types_encode_query(call->soap, query),
                                                  field,
                                                  request->perKey != nullptr ? *request->perKey
                                                                             : xsd__boolean__false_,
                                                  (int)period_s};
    g_autoptr(Aggregate) aggregate = aggregate_new(budget);
    if (site_clients == nullptr ||
        !collect_rows_from_sites(call, site_clients, &site_request, query, aggregate, budget,
                                 response, error))
        return false;
    size_t n_rows = 0;
    budget_auto AggregateRow *rows = aggregate_compute_rows(
        aggregate, (int64_t)(moving_window_period_count - 1) * period_s * G_USEC_PER_SEC, &n_rows);
    if (rows == nullptr)
        return budget_check(budget, error);
    response->from = time_to_soap(call->soap, query->from);
    response->before = time_to_soap(call->soap, query->before);
    response->row = soap_types_alloc(call->soap, n_rows, sizeof *response->row);
    for (size_t i = 0; i < n_rows; i++)
        response->row[response->__sizerow++] = row_to_soap(call->soap, &rows[i], &site_request);
    return true;
}

DEFINE_HANDLER_ADAPTER(fm, Aggregate, compute_aggregate)

bool aggregate_handler_execute(ServerCall *call, const struct _fm__Aggregate *request,
                               struct _fm__AggregateResponse *response, GError **error)
{
    RetriedHandler handler = {compute_aggregate_adapter, sizeof *response};
    return removal_retry_run(handler, request->dataset, call, request, response, error);
}
