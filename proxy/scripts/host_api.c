#include "proxy/scripts/host_api.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/formats/data_table_writer.h"
#include "common/formats/html_writer.h"
#include "common/formats/json_writer.h"
#include "common/knowledge/version_diff.h"
#include "common/query/query_line.h"
#include "common/query/result_codec.h"
#include "proxy/delivery/delivery_service.h"
#include "proxy/knowledge/knowledge_service.h"
#include "proxy/query/result_saver.h"
#include "proxy/soap/authorization.h"
#include "proxy/watches/events.h"
#include "xml/user_table.h"

enum { MAX_ALERTS = 100, MAX_ALERT_BYTES = 4096, RETRY_DELAY_US = 200000 };

/*
 * The state of one script request. Each request has a child budget, so that the script can continue
 * after a request exceeds its memory limit.
 */
typedef struct {
    HostApi *host_api;
    const Proxy *proxy;
    const char *user;
    const ScriptRequest *request;
    ScriptReply *reply;
    Budget *budget;
} HostCall;

static const ScriptField *find_field(const HostCall *host_call, const char *name)
{
    for (size_t i = 0; i < host_call->request->n_fields; i++) {
        if (g_str_equal(host_call->request->fields[i].name, name))
            return &host_call->request->fields[i];
    }
    return nullptr;
}

static const char *get_field_value(const HostCall *host_call, const char *name)
{
    const ScriptField *field = find_field(host_call, name);
    return field != nullptr ? field->value : nullptr;
}

static bool is_packed_result_field(const ScriptRequest *request, const ScriptField *field)
{
    return g_strv_contains((const char *[]){"save", "report", "deliver", nullptr}, request->verb)
               ? g_str_equal(field->name, "answer")
               : g_str_equal(request->verb, "compare") && !g_str_equal(field->name, "measure");
}

/*
 * Writes `result` to the reply both as JSON and in serialized form. The script retains both forms,
 * so the proxy stores no result between requests.
 */
static bool write_result(const HostCall *host_call, QueryResult *result, const char *dataset,
                         GError **error)
{
    ScriptReply *reply = host_call->reply;
    buffer_put_string(&reply->packed, dataset != nullptr ? dataset : "");
    return result_pack(result, &reply->packed, error) && query_result_rank(result, error) &&
           json_writer_write(result, reply->json, error);
}

static QueryResult *read_result(const HostCall *host_call, const char *name, const char **dataset,
                                GError **error)
{
    const ScriptField *field = find_field(host_call, name);
    ByteReader in = field != nullptr ? byte_reader_from_bytes(field->value, field->size)
                                     : byte_reader_from_bytes(nullptr, 0);
    *dataset = byte_reader_read_string(&in);
    g_autoptr(QueryResult) result =
        result_unpack(in.cursor, byte_reader_get_remaining(&in), host_call->budget, error);
    return result != nullptr && query_result_rank(result, error) ? g_steal_pointer(&result)
                                                                 : nullptr;
}

static bool is_repeatable_option(const char *name)
{
    const Option *option = query_find_option(name);
    return option != nullptr && option->is_repeatable;
}

/* Builds a query from all request fields except `source_field`, which names the dataset or path. */
static Query *read_query(const HostCall *host_call, QueryKind query_kind, const char *source_field,
                         GError **error)
{
    const ScriptField *fields = host_call->request->fields;
    g_autoptr(Query) query = query_new(query_kind);
    for (size_t i = 0; i < host_call->request->n_fields; i++) {
        const char *name = fields[i].name;
        if (!g_str_equal(name, source_field) &&
            !query_set_option(query, name, fields[i].value, error))
            return nullptr;
        if (i > 0 && g_str_equal(name, fields[i - 1].name) && !is_repeatable_option(name)) {
            error_set(error, ERROR_BAD_REQUEST, "%s: expected one value, not a list", name);
            return nullptr;
        }
    }
    return query_check(query, error) ? g_steal_pointer(&query) : nullptr;
}

static void audit_rejected_query(const HostCall *host_call, const Query *query,
                                 const GError *failure)
{
    g_autofree char *line = query_to_line(query);
    audit_write(host_call->proxy->audit,
                &(AuditEntry){.user = host_call->user,
                              .action = query->type->name,
                              .subject = get_field_value(host_call, "dataset"),
                              .detail = line,
                              .job = host_call->host_api->run->id,
                              .failure = failure});
}

static bool handle_query(const HostCall *host_call, GError **error)
{
    const Proxy *proxy = host_call->proxy;
    QueryKind query_kind = QUERY_KIND_ITEMSETS;
    g_autoptr(Query) query = query_kind_from_name(host_call->request->subject, &query_kind, error)
                                 ? read_query(host_call, query_kind, "dataset", error)
                                 : nullptr;
    const Dataset *dataset =
        query != nullptr
            ? authorization_get_user_dataset(proxy->accounts, proxy->site_registry, host_call->user,
                                             get_field_value(host_call, "dataset"), error)
            : nullptr;
    if (dataset == nullptr && query != nullptr)
        audit_rejected_query(host_call, query, *error);
    if (dataset == nullptr)
        return false;
    JobRequest request = {.user = host_call->user,
                          .dataset = dataset->name,
                          .query = query,
                          .budget = host_call->budget,
                          .origin = ORIGIN_QUEUE,
                          .job_name = host_call->host_api->run->id};
    g_autoptr(QueryResult) result = runner_execute(proxy->runner, &request, error);
    return result != nullptr && write_result(host_call, result, dataset->name, error);
}

static bool handle_save_request(const HostCall *host_call, GError **error)
{
    SaveTarget save_target = {(char *)host_call->request->subject,
                              (char *)get_field_value(host_call, "period-start"),
                              (char *)get_field_value(host_call, "period-end")};
    if (host_call->request->n_fields !=
        1U + (save_target.period_start != nullptr) + (save_target.period_end != nullptr))
        return error_set(
            error, ERROR_BAD_REQUEST,
            "unknown option for save; the valid options are period_start and period_end");
    const char *dataset = nullptr;
    g_autoptr(QueryResult) result = save_target_check(&save_target, error)
                                        ? read_result(host_call, "answer", &dataset, error)
                                        : nullptr;
    g_autofree char *name =
        result != nullptr
            ? result_saver_write_version(host_call->proxy->knowledge_service->knowledge,
                                         host_call->proxy->accounts, result, host_call->user,
                                         *dataset != '\0' ? dataset : nullptr, &save_target,
                                         nullptr, nullptr, error)
            : nullptr;
    return name != nullptr &&
           byte_sink_write_string(byte_sink_from_buffer(&host_call->reply->text), name, error);
}

static bool handle_compare_request(const HostCall *host_call, GError **error)
{
    const char *dataset = nullptr;
    g_autoptr(QueryResult) before = read_result(host_call, "before", &dataset, error);
    g_autoptr(QueryResult) after =
        before != nullptr ? read_result(host_call, "after", &dataset, error) : nullptr;
    g_autoptr(DataTable) changes =
        after != nullptr
            ? version_diff_compare_results(before, after, get_field_value(host_call, "measure"),
                                           host_call->budget, error)
            : nullptr;
    return changes != nullptr && budget_check(host_call->budget, error) &&
           data_table_write_json(changes, host_call->reply->json, error);
}

static bool read_settings(const HostCall *host_call, Request *request, DataTable *table,
                          GError **error)
{
    bool is_store_request = request->verb == VERB_STORE;
    bool ok = true;
    for (size_t i = 0; i < host_call->request->n_fields && ok; i++) {
        const ScriptField *field = &host_call->request->fields[i];
        if (is_store_request && g_str_equal(field->name, "column"))
            ok = user_table_add_column(table, field->value, CELL_TYPE_TEXT, error);
        else if (is_store_request && g_str_equal(field->name, "cell") && table->n_columns > 0)
            ok = user_table_add_cell(table, field->value, error);
        else if (request->verb == VERB_IMPORT && g_str_equal(field->name, "document"))
            request->input = (RequestInput){"the document", field->value, field->size, true};
        else
            request_add_setting(request, field->name, field->value);
    }
    if (!ok || !is_store_request)
        return ok;
    request->table = table;
    user_table_infer_types(table);
    return user_table_check(table, error);
}

static bool handle_recommend(const HostCall *host_call, GError **error)
{
    const char *path = get_field_value(host_call, "path");
    g_autoptr(Query) query = read_query(host_call, QUERY_KIND_RECOMMEND, "path", error);
    CachedIndex *cached_index =
        query != nullptr
            ? knowledge_service_get_rules(host_call->proxy->knowledge_service, host_call->user,
                                          path != nullptr ? path : "", error)
            : nullptr;
    if (cached_index == nullptr)
        return false;
    g_autoptr(QueryResult) result = rule_index_build_result(
        cached_index->index, query, cached_index->version_name, host_call->budget, error);
    bool ok = result != nullptr && write_result(host_call, result, cached_index->dataset, error);
    cached_index_unref(cached_index);
    return ok;
}

/*
 * Writes the saved `result` to the reply together with its dataset name, so that a copy that the
 * script saves has the same access restrictions.
 */
static bool write_saved_result(const HostCall *host_call, QueryResult *result,
                               const char *version_ref, GError **error)
{
    g_auto(Version) version = {0};
    return knowledge_find_version(host_call->proxy->knowledge_service->knowledge,
                                  version_ref != nullptr ? version_ref : "", &version, error) &&
           write_result(host_call, result, version.provenance.fields[PROVENANCE_DATASET], error);
}

static bool handle_knowledge_request(const HostCall *host_call, GError **error)
{
    KnowledgeOperation verb = VERB_LIST;
    if (!request_verb_from_name(host_call->request->subject, &verb, error))
        return false;
    if (verb == VERB_RECOMMEND)
        return handle_recommend(host_call, error);
    g_autoptr(DataTable) table = user_table_new(host_call->budget);
    g_autoptr(Request) request = request_new(verb);
    request->user = host_call->user;
    request->input = (RequestInput){"the document", "", 0, true};
    g_auto(Reply) reply = {0};
    if (!read_settings(host_call, request, table, error) ||
        !knowledge_service_run_request(host_call->proxy->knowledge_service,
                                       host_call->proxy->runner, request, host_call->budget, &reply,
                                       error))
        return false;
    ByteSink sink = byte_sink_from_buffer(&host_call->reply->text);
    if (reply.content.result != nullptr)
        return write_saved_result(host_call, reply.content.result,
                                  get_field_value(host_call, "path"), error);
    return reply.content.table != nullptr
               ? data_table_write_json(reply.content.table, host_call->reply->json, error)
               : sink.write(sink.context, reply.document.data, reply.document.size, error);
}

static bool handle_alert(const HostCall *host_call, GError **error)
{
    const char *message = get_field_value(host_call, "message");
    if (message == nullptr || *message == '\0' || strlen(message) > MAX_ALERT_BYTES)
        return error_set(error, ERROR_BAD_REQUEST, "an alert message must be 1 to %d bytes long",
                         MAX_ALERT_BYTES);
    if (++host_call->host_api->n_alerts > MAX_ALERTS)
        return error_set(
            error, ERROR_RESULT_LIMIT,
            "a run may raise at most %d alerts; combine several messages into one alert",
            MAX_ALERTS);
    g_autofree char *source =
        g_strconcat(HOST_API_ALERT_PREFIX, host_call->host_api->run->name, nullptr);
    Event event = {
        .kind = EVENT_ALERT, .user = host_call->user, .source = source, .message = message};
    return events_post(host_call->proxy->events, &event, error);
}

static bool handle_report_request(const HostCall *host_call, GError **error)
{
    const char *dataset = nullptr;
    g_autoptr(QueryResult) result = read_result(host_call, "answer", &dataset, error);
    return result != nullptr &&
           html_writer_write(result, byte_sink_from_buffer(&host_call->reply->text), error);
}

/* Queues `delivery` from the running process, and replies with the id of the delivery. */
static bool enqueue_delivery(const HostCall *host_call, Delivery delivery, GError **error)
{
    g_autofree char *source =
        g_strconcat(HOST_API_ALERT_PREFIX, host_call->host_api->run->name, nullptr);
    delivery.destination = host_call->request->subject;
    delivery.user = host_call->user;
    delivery.source = source;
    g_autofree char *id = delivery_service_enqueue(host_call->proxy->deliveries, delivery, error);
    return id != nullptr &&
           byte_sink_write_string(byte_sink_from_buffer(&host_call->reply->text), id, error);
}

static bool handle_deliver_request(const HostCall *host_call, GError **error)
{
    const char *json = get_field_value(host_call, "json");
    const char *format = get_field_value(host_call, "format");
    bool is_html = g_strcmp0(format, "html") == 0;
    if (format != nullptr && !g_str_equal(format, "json") && !(is_html && json == nullptr))
        return error_set(error, ERROR_BAD_REQUEST,
                         "the format of a delivery must be json, or html for a query result");
    if (json != nullptr)
        return enqueue_delivery(host_call, (Delivery){.body = json}, error);
    const char *dataset = nullptr;
    g_autoptr(QueryResult) result = read_result(host_call, "answer", &dataset, error);
    g_auto(Buffer) body = {.budget = host_call->budget};
    ByteSink sink = byte_sink_from_buffer(&body);
    if (result == nullptr ||
        !(is_html ? html_writer_write : json_writer_write)(result, sink, error) ||
        !sink.write(sink.context, "", 1, error))
        return false;
    g_autofree char *rows_key = g_strconcat(result->query->type->payload_type->noun, "s", nullptr);
    return enqueue_delivery(host_call,
                            (Delivery){.dataset = *dataset != '\0' ? dataset : nullptr,
                                       .body = (const char *)body.data,
                                       .rows_key = rows_key,
                                       .is_html = is_html},
                            error);
}

static bool handle_deliveries_request(const HostCall *host_call, GError **error)
{
    g_autoptr(DataTable) table = delivery_service_list(host_call->proxy->deliveries,
                                                       host_call->user, host_call->budget, error);
    return table != nullptr && data_table_write_json(table, host_call->reply->json, error);
}

static bool handle_require_request(const HostCall *host_call, GError **error)
{
    g_autoptr(Transaction) transaction =
        store_begin_transaction(host_call->host_api->store, STORE_READ);
    int64_t version = 0;
    g_autofree char *source = script_store_get_source(
        transaction, (ProcessName){host_call->user, host_call->request->subject}, &version, error);
    return source != nullptr &&
           byte_sink_write_string(byte_sink_from_buffer(&host_call->reply->text), source, error);
}

/*
 * Writes an audit entry if the request accesses the knowledge base. Mining queries are audited by
 * the runner.
 */
static void audit_request(const HostCall *host_call, const GError *failure)
{
    const ScriptRequest *request = host_call->request;
    bool is_save = g_str_equal(request->verb, "save");
    if (!is_save && !g_str_equal(request->verb, "consult"))
        return;
    const char *path = is_save ? request->subject : get_field_value(host_call, "path");
    g_autofree char *subject =
        g_strdup_printf("/%.200s", path != nullptr ? path + strspn(path, "/") : "");
    g_autofree char *valid_subject = g_utf8_make_valid(subject, -1);
    audit_write(host_call->proxy->audit,
                &(AuditEntry){.user = host_call->user,
                              .action = "knowledge",
                              .subject = valid_subject,
                              .detail = is_save ? "save" : request->subject,
                              .job = host_call->host_api->run->id,
                              .failure = failure});
}

static bool dispatch_request(HostApi *host_api, const ScriptRequest *request, ScriptReply *reply,
                             GError **error)
{
    static const struct {
        const char *verb;
        bool (*handle)(const HostCall *host_call, GError **error);
    } request_handlers[] = {{"ask", handle_query},
                            {"save", handle_save_request},
                            {"consult", handle_knowledge_request},
                            {"compare", handle_compare_request},
                            {"alert", handle_alert},
                            {"report", handle_report_request},
                            {"deliver", handle_deliver_request},
                            {"deliveries", handle_deliveries_request},
                            {"require", handle_require_request}};
    g_autoptr(Budget) budget =
        budget_new_child(host_api->budget, host_api->budget->memory_limit_bytes);
    HostCall host_call = {host_api, host_api->proxy, host_api->run->owner, request, reply, budget};
    for (size_t i = 0; i < G_N_ELEMENTS(request_handlers); i++) {
        if (!g_str_equal(request->verb, request_handlers[i].verb))
            continue;
        bool ok = request_handlers[i].handle(&host_call, error);
        audit_request(&host_call, *error);
        return ok;
    }
    return error_set(error, ERROR_BAD_REQUEST, "unknown host API request");
}

bool host_api_handle_request(HostApi *host_api, const ScriptRequest *request, ScriptReply *reply,
                             GError **error)
{
    if (++host_api->n_requests > host_api->max_requests) {
        budget_stop(host_api->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                "the script exceeded the limit of %" PRIu64
                                " requests (script-requests); check for an infinite loop",
                                host_api->max_requests));
        return budget_check(host_api->budget, error);
    }
    for (size_t i = 0; i < request->n_fields; i++) {
        const ScriptField *field = &request->fields[i];
        if (!is_packed_result_field(request, field) &&
            script_field_get_text(field, error) == nullptr)
            return false;
    }
    GError *failure = nullptr;
    while (!dispatch_request(host_api, request, reply, &failure)) {
        if (!g_error_matches(failure, FEDMINE_ERROR, ERROR_UNREACHABLE) ||
            g_get_monotonic_time() >= host_api->retry_deadline_us ||
            budget_is_stopped(host_api->budget)) {
            g_propagate_error(error, failure);
            return false;
        }
        g_clear_error(&failure);
        g_usleep(RETRY_DELAY_US);
    }
    return true;
}
