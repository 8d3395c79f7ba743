#include "proxy/handlers/query_handlers.h"

#include "common/query/result_codec.h"
#include "proxy/query/runner.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/paging.h"
#include "proxy/soap/proxy.h"
#include "proxy/soap/soap_query.h"

/*
 * Checks that the caller may read `*dataset`, and executes `query`. `*dataset` may be nullptr if
 * there is only one dataset, and is set to the resolved name.
 */
static QueryResult *execute_query(ServerCall *call, const char **dataset, const Query *query,
                                  const char *request_id, GBytes **packed, GError **error)
{
    const Proxy *proxy = call->context;
    const Dataset *resolved_dataset =
        authorization_get_dataset(call, *dataset, PERMISSION_READ, error);
    QueryResult *result = nullptr;
    if (resolved_dataset != nullptr) {
        *dataset = resolved_dataset->name;
        JobRequest request = {call->user,
                              *dataset,
                              query,
                              request_id,
                              proxy_new_call_budget(call),
                              .packed = packed,
                              .needs_ranking = packed == nullptr};
        result = runner_execute(proxy->runner, &request, error);
    }
    /* The runner audits each query that it executes, but omits the --save options. */
    if (result == nullptr || query->save_target.path != nullptr)
        server_call_audit_query(call, query);
    return result;
}

static bool execute_soap_query(ServerCall *call, QueryKind query_kind, const void *request,
                               struct fm__Result **result, GError **error)
{
    SoapQuery soap_query;
    if (!soap_query_read(query_kind, request, &soap_query, error))
        return false;
    g_autoptr(Query) query = soap_query.query;
    if (!paging_check_size(soap_query.page_size, error))
        return false;
    const char *dataset = soap_query.dataset;
    QueryResult *query_result = execute_query(call, &dataset, query, nullptr, nullptr, error);
    return query_result != nullptr &&
           paging_get_first_page(call, query_result, dataset, soap_query.page_size, result, error);
}

#define DEFINE_QUERY_HANDLER(query_kind, pattern_type, element, ...)                               \
    bool query_handlers_run_##element(ServerCall *call, const struct _fm__##element *request,      \
                                      struct _fm__##element##Response *response, GError **error)   \
    {                                                                                              \
        return execute_soap_query(call, query_kind, request, &response->result, error);            \
    }
PATTERN_TYPE_LIST(DEFINE_QUERY_HANDLER, )

bool query_handlers_execute_packed(ServerCall *call, const struct _fm__AskPacked *request,
                                   struct _fm__AskPackedResponse *response, GError **error)
{
    const char *dataset = request->dataset;
    g_autoptr(Query) query = soap_types_decode_query(request->query, error);
    GBytes *cached_bytes = nullptr;
    g_autoptr(QueryResult) result =
        query != nullptr
            ? execute_query(call, &dataset, query, request->ticket, &cached_bytes, error)
            : nullptr;
    if (result == nullptr)
        return false;
    if (cached_bytes != nullptr) {
        server_call_take_ownership(call, cached_bytes, (GDestroyNotify)g_bytes_unref);
        response->answer = channel_attach(call->channel, g_bytes_get_data(cached_bytes, nullptr),
                                          g_bytes_get_size(cached_bytes));
        return true;
    }
    g_auto(Buffer) packed = {.budget = result->budget};
    if (!result_pack(result, &packed, error))
        return false;
    response->answer = server_call_attach(call, &packed);
    return true;
}

bool query_handlers_get_progress(ServerCall *call, const struct _fm__GetProgress *request,
                                 struct _fm__GetProgressResponse *response,
                                 [[maybe_unused]] GError **error)
{
    const Proxy *proxy = call->context;
    g_autoptr(Budget) budget =
        scheduler_find_budget(runner_get_scheduler(proxy->runner), call->user, request->ticket);
    if (budget != nullptr)
        *response = (struct _fm__GetProgressResponse){.running = xsd__boolean__true_,
                                                      .patterns = (LONG64)budget->pattern_count,
                                                      .rounds = (LONG64)budget->round_count};
    return true;
}
