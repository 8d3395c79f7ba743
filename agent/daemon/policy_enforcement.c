#include "agent/daemon/policy_enforcement.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/privacy/zcdp.h"
#include "common/protocol/steps.h"
#include "common/query/floor.h"
#include "common/query/query_line.h"

PublishRequest policy_enforcement_begin_request(Policy *policy, Publisher *publisher)
{
    return (PublishRequest){publisher, policy_get_floor(policy), g_get_monotonic_time()};
}

struct site__State *policy_filter_state(Policy *policy, ServerCall *call, struct site__State *state)
{
    int floor = (int)policy_get_floor(policy);
    if (floor == 1)
        return state;
    g_autofree char *version = g_strdup_printf("%s-%d", state->version, floor);
    state->version = soap_types_copy_string(call->soap, version);
    state->floor = soap_types_copy(call->soap, &floor, sizeof floor);
    return state;
}

void policy_filter_upload(Policy *policy, struct fm__StoredUpload *upload, char *alias)
{
    uint32_t floor = policy_get_floor(policy);
    if (floor == 1)
        return;
    if (g_str_equal(upload->id, upload->sha256))
        upload->id = alias;
    upload->sha256 = nullptr;
    upload->__sizenote = 0;
    if (floor_suppresses_count(floor, (uint64_t)*upload->baskets))
        upload->baskets = upload->size = nullptr;
}

bool policy_redact_error(Policy *policy, GError **error)
{
    if (policy_get_floor(policy) == 1 || !g_error_matches(*error, FEDMINE_ERROR, ERROR_BAD_DATA))
        return false;
    log_error("%.*s", (int)strcspn((*error)->message, "\n"), (*error)->message);
    g_clear_error(error);
    return error_set(error, ERROR_BAD_DATA,
                     "the data cannot be read; the error details may contain data, so they are "
                     "only in the site's log");
}

bool policy_authorize_job(Policy *policy, ServerCall *call, const struct _site__OpenJob *request,
                          const Query *query, GError **error)
{
    server_call_set_audit_subject(call, request->dataset, request->operation);
    server_call_audit_query(call, query);
    server_call_set_audit_user(call, request->user);
    server_call_set_audit_job(call, request->job);
    bool is_release = g_strcmp0(request->operation, RELEASE_OPERATION) == 0;
    return policy_check_query(policy, request->dataset != nullptr ? request->dataset : "",
                              is_release ? nullptr : request->operation, query, error);
}

bool policy_authorize_step(Policy *policy, const Buffer *step, GError **error)
{
    ByteReader in = byte_reader_from_bytes(step->data, step->size);
    const char *operation = step_get_type(byte_reader_read_varint(&in))->required_operation;
    return operation == nullptr || policy_check(policy, nullptr, operation, error);
}

bool policy_authorize_requesters(Policy *policy, const struct _site__Confirm *request,
                                 GError **error)
{
    for (int i = 0; i < request->__sizeasker; i++) {
        g_autoptr(Query) query = soap_types_decode_query(request->asker[i].query, error);
        if (query == nullptr ||
            !policy_check_query(policy, request->dataset, nullptr, query, error))
            return false;
    }
    return true;
}

void policy_audit_requesters(Audit *audit, const struct _site__Confirm *request,
                             const GError *failure)
{
    for (int i = 0; i < request->__sizeasker; i++) {
        const struct site__Asker *requester = &request->asker[i];
        g_autoptr(Query) query = soap_types_decode_query(requester->query, nullptr);
        g_autofree char *line = query != nullptr ? query_to_line(query) : nullptr;
        audit_write(audit, &(AuditEntry){.user = requester->user,
                                         .action = "cache",
                                         .subject = request->dataset,
                                         .detail = line,
                                         .failure = failure,
                                         .repeat_count = (uint64_t)MAX(requester->times, 1)});
    }
}
