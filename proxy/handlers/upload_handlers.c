#include "proxy/handlers/upload_handlers.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/soap/http_put.h"
#include "common/soap/upload_request.h"
#include "proxy/handlers/purge.h"
#include "proxy/sites/agent_request.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"

/* An input stream over the client's bytes that records whether reading from the client failed. */
typedef struct {
    InputStream stream;
    InputStream *source; /* The source stream, or nullptr to read from `bytes`. */
    const char *bytes;
    size_t remaining_bytes;
    bool has_source_failed;
} UploadRelay;

typedef struct {
    ServerCall *call;
    AgentRequest agent_request;
    const struct _fm__RemoveUpload *request;
    struct _fm__RemoveUploadResponse *response;
} RemoveCall;

static bool relay_read_next(InputStream *stream, const char **bytes, size_t *size, GError **error)
{
    UploadRelay *relay = (UploadRelay *)stream;
    if (relay->source != nullptr) {
        relay->has_source_failed = !relay->source->read_chunk(relay->source, bytes, size, error);
        return !relay->has_source_failed;
    }
    *bytes = relay->bytes;
    *size = MIN(relay->remaining_bytes, SOAP_BUFLEN);
    relay->bytes += *size;
    relay->remaining_bytes -= *size;
    return true;
}

/*
 * Starts a call to the site. The call and its response remain valid until the proxy's response is
 * sent.
 */
static ClientCall *begin_site_call(ServerCall *call, AgentRequest *agent_request, GError **error)
{
    return server_call_take_ownership(call, agent_request_begin(agent_request, error),
                                      (GDestroyNotify)client_call_free);
}

static bool add_site_to_error(const AgentRequest *agent_request, GError **error)
{
    if (!budget_is_stopped(agent_request->budget))
        error_set_site(error, agent_request->site_client->name);
    return false;
}

static bool forward_upload(ServerCall *call, const SiteClient *site_client,
                           const UploadRequest *upload_request, UploadRelay *relay,
                           struct _fm__UploadResponse *response, GError **error)
{
    AgentRequest agent_request = {site_client, proxy_new_call_budget(call)};
    g_autofree char *target = upload_request_to_target(upload_request);
    ClientCall *client_call = begin_site_call(call, &agent_request, error);
    const struct _fm__UploadResponse *site_response =
        client_call != nullptr && client_call_put(client_call, target, &relay->stream, error)
            ? client_call_receive(client_call, SOAP_TYPE__fm__UploadResponse, error)
            : nullptr;
    if (site_response == nullptr)
        return !relay->has_source_failed && add_site_to_error(&agent_request, error);
    if (site_response->outcome == nullptr || site_response->upload == nullptr)
        return error_set(
                   error, ERROR_PROTOCOL,
                   "malformed reply to an upload: the outcome or upload element is missing") ||
               add_site_to_error(&agent_request, error);
    *response = *site_response;
    response->upload->site = site_client->name;
    return true;
}

typedef struct {
    AgentRequest agent_request;
    char *dataset;
    /* State of the removal tracker before the upload was sent. */
    RemovalCheckpoint removal_checkpoint;
} UploadTarget;

/*
 * Returns whether a concurrent removal has deleted all uploads at the site of `context`, an
 * UploadTarget.
 */
static bool has_no_uploads(void *context)
{
    UploadTarget *target = context;
    if (!removal_checkpoint_has_overlap(target->removal_checkpoint, REMOVAL_ATOMIC))
        return false;
    g_autoptr(GError) failure = nullptr;
    g_autoptr(ClientCall) client_call = agent_request_begin(&target->agent_request, &failure);
    struct _site__ListFiles request = {target->dataset};
    const struct _site__ListFilesResponse *response =
        CLIENT_CALL_INVOKE(client_call, site__ListFiles, &request, &failure);
    return response != nullptr && response->__sizeupload == 0;
}

static bool execute_upload(ServerCall *call, UploadRequest *upload_request, UploadRelay *relay,
                           struct _fm__UploadResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    g_free(upload_request->user);
    upload_request->user = g_strdup(call->user);
    upload_request_audit(upload_request, call);
    if (!authorization_check_dataset(call, upload_request->dataset, PERMISSION_WRITE, error))
        return false;
    const SiteClient *site_client =
        site_registry_find_site(proxy->site_registry, upload_request->site, error);
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    UploadTarget target = {{site_client, budget},
                           upload_request->dataset,
                           removal_tracker_get_checkpoint(proxy->site_registry->removal_tracker,
                                                          upload_request->dataset)};
    /*
     * Purge after every replacing upload: a retried upload is reported as unchanged, but its first
     * attempt may have failed before the purge.
     */
    bool ok =
        site_client != nullptr &&

        memberships_check_admission(proxy->memberships, upload_request->dataset, site_client,
                                    proxy_new_call_budget(call), error) &&
        forward_upload(call, site_client, upload_request, relay, response, error) &&
        memberships_join_unless_deleted(proxy->memberships, upload_request->dataset, site_client,
                                        has_no_uploads, &target, error) &&
        (!upload_request->should_replace || purge_dataset(proxy, upload_request->dataset, error));
    if (upload_request->id == nullptr && response->upload != nullptr)
        server_call_audit_parameter(call, "id", response->upload->id);
    /* Log only the error code, because the message may quote the file. */
    log_write(LOG_LEVEL_INFO, (LogFields){.site = upload_request->site, .user = call->user},
              "upload to %s at %s for %s: %s", upload_request->dataset, upload_request->site,
              call->user, ok ? response->outcome : error_get_code_name(*error));
    return ok;
}

bool upload_handlers_put(ServerCall *call, [[maybe_unused]] const struct _fm__Upload *request,
                         struct _fm__UploadResponse *response, GError **error)
{
    const char *target = http_put_get_target(call->channel, error);
    g_autoptr(UploadRequest) upload_request =
        target != nullptr ? upload_request_parse(target, error) : nullptr;
    PutBody body = http_put_open_body(call->channel);
    UploadRelay relay = {{relay_read_next, body.input.size}, .source = &body.input};
    return upload_request != nullptr &&
           execute_upload(call, upload_request, &relay, response, error);
}

bool upload_handlers_upload(ServerCall *call, const struct _fm__Upload *request,
                            struct _fm__UploadResponse *response, GError **error)
{
    g_autoptr(UploadRequest) upload_request =
        upload_request_new(request->dataset, request->site, request->fileName);
    upload_request->id = g_strdup(request->id);
    upload_request->should_replace =
        request->replace != nullptr && *request->replace == xsd__boolean__true_;
    for (int i = 0; i < request->__sizesetting; i++)
        upload_request_add_setting(upload_request, request->setting[i].name,
                                   request->setting[i].value);
    const struct xsd__base64Binary *content = &request->content;
    size_t size = content->__ptr != nullptr ? (size_t)content->__size : 0;
    UploadRelay relay = {{relay_read_next, (int64_t)size},
                         .bytes = size > 0 ? (const char *)content->__ptr : "",
                         .remaining_bytes = size};
    return upload_request_check(upload_request, error) &&
           execute_upload(call, upload_request, &relay, response, error);
}

static bool list_site_uploads(ServerCall *call, AgentRequest *agent_request, const char *dataset,
                              GArray *uploads, GError **error)
{
    struct _site__ListFiles request = {(char *)dataset};
    ClientCall *client_call = begin_site_call(call, agent_request, error);
    const struct _site__ListFilesResponse *site_response =
        CLIENT_CALL_INVOKE(client_call, site__ListFiles, &request, error);
    if (site_response == nullptr)
        return add_site_to_error(agent_request, error);
    const Proxy *proxy = call->context;
    bool can_write =
        accounts_check_dataset(proxy->accounts, call->user, PERMISSION_WRITE, dataset, nullptr);
    for (int i = 0; i < site_response->__sizeupload; i++) {
        site_response->upload[i].site = agent_request->site_client->name;
        /*
         * A site with a minimum cell size sends no hash. Hide its uploads from read-only users,
         * because the list would reveal each small change.
         */
        if (can_write || site_response->upload[i].sha256 != nullptr)
            g_array_append_val(uploads, site_response->upload[i]);
    }
    return true;
}

bool upload_handlers_list(ServerCall *call, const struct _fm__ListUploads *request,
                          struct _fm__ListUploadsResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    server_call_audit_parameter(call, "site", request->site);
    const Dataset *dataset =
        authorization_get_dataset(call, request->dataset, PERMISSION_READ, error);
    if (dataset == nullptr)
        return false;
    AgentRequest agent_request = {.budget = proxy_new_call_budget(call)};
    GArray *uploads = server_call_take_ownership(
        call, g_array_new(false, false, sizeof *response->upload), (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < (request->site != nullptr ? 1 : dataset->site_clients->len); i++) {
        agent_request.site_client =
            request->site != nullptr
                ? site_registry_find_site(proxy->site_registry, request->site, error)
                : dataset->site_clients->pdata[i];
        if (agent_request.site_client == nullptr ||
            !list_site_uploads(call, &agent_request, dataset->name, uploads, error))
            return false;
    }
    response->__sizeupload = (int)uploads->len;
    response->upload = (struct fm__StoredUpload *)(void *)uploads->data;
    return true;
}

static bool remove_upload_at_site(void *context, bool *is_empty, GError **error)
{
    RemoveCall *remove_call = context;
    struct _site__RemoveFile request = {
        remove_call->request->dataset, remove_call->request->id,
        soap_types_copy_string(remove_call->call->soap, remove_call->call->user)};
    ClientCall *client_call =
        begin_site_call(remove_call->call, &remove_call->agent_request, error);
    const struct _site__RemoveFileResponse *site_response =
        CLIENT_CALL_INVOKE(client_call, site__RemoveFile, &request, error);
    if (site_response == nullptr)
        return add_site_to_error(&remove_call->agent_request, error);
    remove_call->response->removed = site_response->removed;
    *is_empty = site_response->uploadsLeft == 0;
    return true;
}

bool upload_handlers_remove(ServerCall *call, const struct _fm__RemoveUpload *request,
                            struct _fm__RemoveUploadResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    server_call_audit_parameter(call, "site", request->site);
    server_call_audit_parameter(call, "id", request->id);
    if (request->dataset == nullptr || request->site == nullptr || request->id == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "the dataset, the site and the upload id are required");
    const SiteClient *site_client =
        authorization_check_dataset(call, request->dataset, PERMISSION_WRITE, error)
            ? site_registry_find_site(proxy->site_registry, request->site, error)
            : nullptr;
    if (site_client == nullptr)
        return false;
    /* The removal and its purge run to completion even if the client disconnects. */
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    RemoveCall remove_call = {call, {site_client, budget}, request, response};
    bool ok = purge_after_removal(proxy, request->dataset, site_client, REMOVAL_ATOMIC,
                                  remove_upload_at_site, &remove_call, error);
    g_autofree char *outcome = log_format_status(*error);
    log_write(LOG_LEVEL_INFO, (LogFields){.site = site_client->name, .user = call->user},
              "removal from %s at %s for %s: %s", request->dataset, site_client->name, call->user,
              outcome);
    return ok;
}
