#include "proxy/knowledge/knowledge_request_handler.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "proxy/knowledge/knowledge_service.h"
#include "proxy/soap/proxy.h"

static void reply_free(void *reply)
{
    reply_clear(reply);
    g_free(reply);
}

/*
 * Sets the audit subject of `call` to `path` with a leading slash, which distinguishes a container
 * from a dataset in the audit log.
 */
static void set_audit_path(ServerCall *call, const char *path, const char *detail)
{
    g_autofree char *subject = g_strconcat("/", path + strspn(path, "/"), nullptr);
    server_call_set_audit_subject(call, subject, detail);
}

CachedIndex *knowledge_request_get_rules(ServerCall *call, const char *version_ref, GError **error)
{
    set_audit_path(call, version_ref, nullptr);
    return knowledge_service_get_rules(((const Proxy *)call->context)->knowledge_service,
                                       call->user, version_ref, error);
}

static bool execute_recommend(ServerCall *call, const Request *request, Budget *budget,
                              Reply *reply, GError **error)
{
    const char *version_ref = request_get_value(request, "path");
    CachedIndex *cached_index =
        knowledge_request_get_rules(call, version_ref != nullptr ? version_ref : "", error);
    if (cached_index == nullptr)
        return false;
    reply->content.result = rule_index_build_result(cached_index->index, request->query,
                                                    cached_index->version_name, budget, error);
    cached_index_unref(cached_index);
    return reply->content.result != nullptr;
}

Reply *knowledge_request_execute(ServerCall *call, Request *request, Budget *budget, GError **error)
{
    const KnowledgeService *knowledge_service = ((const Proxy *)call->context)->knowledge_service;
    Reply *reply = server_call_take_ownership(call, g_new0(Reply, 1), reply_free);
    request->user = call->user;
    const char *path = request_get_value(request, "path");
    set_audit_path(call, path != nullptr ? path : "", request_get_verb_name(request->verb));
    const GPtrArray *settings = request->settings;
    for (guint i = 0; i + 1 < settings->len; i += 2) {
        if (!g_str_equal(settings->pdata[i], "path"))
            server_call_audit_parameter(call, settings->pdata[i], settings->pdata[i + 1]);
    }
    if (request->query != nullptr)
        server_call_audit_query(call, request->query);
    bool ok = request->verb == VERB_RECOMMEND
                  ? execute_recommend(call, request, budget, reply, error)
                  : knowledge_service_run_request(knowledge_service,
                                                  ((const Proxy *)call->context)->runner, request,
                                                  budget, reply, error);
    if (request_verb_is_write(request->verb)) {
        g_autofree char *status_text = log_format_status(*error);
        log_write(LOG_LEVEL_INFO, (LogFields){.user = call->user}, "%s: knowledge %s %.200s: %s",
                  call->user, request_get_verb_name(request->verb), path != nullptr ? path : "/",
                  status_text);
    }
    return ok ? reply : nullptr;
}

static bool read_query(const struct _fm__ConsultPacked *soap_request, Query **query, GError **error)
{
    *query = soap_types_decode_query(soap_request->query, error);
    return *query != nullptr &&
           ((*query)->type->is_recommendation ||
            error_set(error, ERROR_BAD_REQUEST, "saved rules support only recommend queries"));
}

bool knowledge_request_handle_packed(ServerCall *call,
                                     const struct _fm__ConsultPacked *soap_request,
                                     struct _fm__ConsultPackedResponse *response, GError **error)
{
    Budget *budget = proxy_new_call_budget(call);
    g_auto(Buffer) bytes = {.budget = budget};
    KnowledgeOperation verb = VERB_LIST;
    g_autoptr(Query) query = nullptr;
    if (!server_call_receive_attachment(call, soap_request->input, &bytes, error) ||
        !request_verb_from_name(soap_request->command, &verb, error) ||
        (verb == VERB_RECOMMEND && !read_query(soap_request, &query, error)))
        return false;
    g_autoptr(Request) request = request_new(verb);
    for (int i = 0; i < soap_request->__sizesetting; i++)
        request_add_setting(request, soap_request->setting[i].name, soap_request->setting[i].value);
    request->query = query;
    request->input =
        (RequestInput){soap_request->inputName != nullptr ? soap_request->inputName : "the file",
                       .bytes = bytes.data, .size = bytes.size};
    Reply *reply = knowledge_request_execute(call, request, budget, error);
    g_auto(Buffer) packed = {.budget = budget};
    if (reply == nullptr || !reply_pack(reply, &packed, error))
        return false;
    response->reply = server_call_attach(call, &packed);
    return true;
}
