#include "common/soap/request_dispatcher.h"

#include "common/base/error.h"
#include "common/soap/credentials.h"
#include "common/soap/fault.h"
#include "common/soap/http_get.h"
#include "common/soap/http_status.h"
#include "common/soap/request_head.h"
#include "common/soap/server_call.h"
#include "common/soap/ws_security.h"

enum {
    /* The maximum number of request bytes that are read before authentication. */
    MAX_HEAD_BYTES = 128 << 10,
};

struct RequestDispatcher {
    ServerState *server_state;
    ServerCall call;
    int (*default_parse_header)(struct soap *soap, const char *key, const char *value);
    int (*default_parse_http_head)(struct soap *soap);
    /* The following fields hold the state of the current request. */
    /* The requested operation; nullptr until the operation is identified. */
    const Operation *operation;
    CsrfHeaders csrf_headers;
    RequestRoute route;
    FaultContext fault;
    const char *rejection_reason; /* The reason for rejecting the HTTP headers, or nullptr. */
    /*
     * Whether the request was a GET, HEAD or OPTIONS, whose response is sent from a gSOAP callback
     * during parsing.
     */
    bool has_served_page;
    bool is_put;
};

static RequestDispatcher *get_dispatcher(const struct soap *soap)
{
    return ((const Channel *)soap->user)->owner;
}

/*
 * Records `http_status` and `reason` for the fault response. Returns the error code that makes
 * gSOAP stop parsing.
 */
static int reject_request(RequestDispatcher *dispatcher, int http_status, const char *reason)
{
    dispatcher->rejection_reason = reason;
    dispatcher->fault.http_status = http_status;
    if (http_status == HTTP_STATUS_METHOD_NOT_ALLOWED)
        dispatcher->fault.http_header = http_get_select_allow_header(dispatcher->server_state);
    return SOAP_HTTP_ERROR;
}

static int parse_header(struct soap *soap, const char *key, const char *value)
{
    RequestDispatcher *dispatcher = get_dispatcher(soap);
    credentials_record_header(&dispatcher->csrf_headers, soap, key, value);
    request_route_add_header(&dispatcher->route, soap, key, value);
    if (g_ascii_strcasecmp(key, "Content-Encoding") != 0 ||
        g_ascii_strcasecmp(value, "identity") == 0)
        return dispatcher->default_parse_header(soap, key, value);
    /* A small compressed body can expand beyond any request size limit. */
    return reject_request(dispatcher, HTTP_STATUS_UNSUPPORTED_MEDIA_TYPE,
                          "compressed requests are not accepted");
}

static int serve_page(struct soap *soap)
{
    RequestDispatcher *dispatcher = get_dispatcher(soap);
    dispatcher->has_served_page = true;
    http_get_serve(dispatcher->server_state, &dispatcher->route, soap);
    return SOAP_OK;
}

/*
 * Marks the request as a PUT and stops parsing, so that the handler reads the body after
 * authentication.
 */
static int accept_put(struct soap *soap)
{
    get_dispatcher(soap)->is_put = true;
    return SOAP_STOP;
}

static int reject_method(struct soap *soap)
{
    return reject_request(get_dispatcher(soap), HTTP_STATUS_METHOD_NOT_ALLOWED,
                          "the HTTP method is not supported; see the Allow header");
}

/*
 * Attributes the call to the client address that a trusted reverse proxy forwarded. Returns false
 * if that address exceeds max-per-address.
 */
static bool apply_forwarded_address(RequestDispatcher *dispatcher)
{
    const char *address = dispatcher->route.client_address;
    if (*address == '\0')
        return true;
    ServerState *server_state = dispatcher->server_state;
    dispatcher->call.address = dispatcher->call.audit_entry.address = address;
    return connections_add_forwarded_client(server_state->connections, address) <=
           server_state->max_connections_per_address;
}

static int parse_http_head(struct soap *soap)
{
    RequestDispatcher *dispatcher = get_dispatcher(soap);
    RequestRoute *route = &dispatcher->route;
    CsrfHeaders *csrf_headers = &dispatcher->csrf_headers;
    int status = dispatcher->default_parse_http_head(soap);
    if (!apply_forwarded_address(dispatcher))
        return reject_request(
            dispatcher, HTTP_STATUS_TOO_MANY_REQUESTS,
            "concurrent requests from this address exceed the limit (max-per-address)");
    if (status == HTTP_STATUS_METHOD_NOT_ALLOWED)
        return reject_method(soap);
    if (status == HTTP_STATUS_URI_TOO_LONG)
        return reject_request(dispatcher, status, "the request URL exceeds the length limit");
    if (status == SOAP_HDR)
        return reject_request(dispatcher, HTTP_STATUS_HEADER_FIELDS_TOO_LARGE,
                              "an HTTP header field exceeds the length limit");
    /*
     * By default, nginx forwards requests as HTTP/1.0 without a forwarding header, so HTTP/1.0
     * indicates a reverse proxy.
     */
    route->is_proxied |= g_str_has_suffix(soap->msgbuf, " HTTP/1.0");
    reverse_proxy_strip_prefix(route->config, soap->path);
    csrf_headers->is_same_origin = csrf_headers->origin != nullptr &&
                                   request_route_matches_origin(route, csrf_headers->origin);
    return status;
}

RequestDispatcher *request_dispatcher_new(ServerState *server_state)
{
    RequestDispatcher *dispatcher = g_new0(RequestDispatcher, 1);
    dispatcher->server_state = server_state;
    if (!server_call_init(&dispatcher->call, dispatcher, server_state->service->context,
                          server_state->disconnect_monitor)) {
        g_free(dispatcher);
        return nullptr;
    }
    struct soap *soap = dispatcher->call.soap;
    dispatcher->default_parse_header = soap->fparsehdr;
    soap->fparsehdr = parse_header;
    dispatcher->default_parse_http_head = soap->fparse;
    soap->fparse = parse_http_head;
    soap->fget = soap->fhead = soap->fopt = serve_page;
    soap->fput = server_state->service->put_operation != nullptr ? accept_put : reject_method;
    soap->fpatch = soap->fdel = reject_method;
    soap->cors_allow = nullptr;
    return dispatcher;
}

void request_dispatcher_free(RequestDispatcher *dispatcher)
{
    server_call_clear(&dispatcher->call);
    g_free(dispatcher);
}

static bool receive_request_head(RequestDispatcher *dispatcher, GError **error)
{
    ServerCall *call = &dispatcher->call;
    bool is_received = channel_receive_head(call->channel) || dispatcher->is_put;
    call->channel->header_xml = ws_security_build_response_header(call->soap);
    if (dispatcher->rejection_reason != nullptr)
        return error_set(error,
                         dispatcher->fault.http_status == HTTP_STATUS_TOO_MANY_REQUESTS
                             ? ERROR_BUSY
                             : ERROR_BAD_REQUEST,
                         "%s", dispatcher->rejection_reason);
    if (!is_received)
        return !dispatcher->has_served_page &&
               channel_report_error(call->channel, ERROR_BAD_REQUEST, error);
    return (call->soap->mode & (SOAP_ENC_ZLIB | SOAP_ENC_DIME)) == 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "the request must be SOAP without compression or DIME encoding");
}

/*
 * Finds the operation by the name of the body's element, so that the caller is authorized before
 * the body is parsed.
 */
static const Operation *find_operation(const Service *service, struct soap *soap)
{
    if (soap_peek_element(soap) != SOAP_OK)
        return nullptr;
    const char *colon = strchr(soap->tag, ':');
    const Operation *operation = service->operations;
    while (operation->handle != nullptr &&
           strcmp(operation->name, colon != nullptr ? colon + 1 : soap->tag) != 0)
        operation++;
    return operation->handle != nullptr ? operation : nullptr;
}

static bool authorize_request(RequestDispatcher *dispatcher, GError **error)
{
    const ServerState *server_state = dispatcher->server_state;
    const Service *service = server_state->service;
    const Operation *operation = dispatcher->operation;
    ServerCall *call = &dispatcher->call;
    if (operation != nullptr && operation->permission == REQUIRES_NO_PERMISSION)
        return true;
    if (service->peer_name == nullptr &&
        !(credentials_check(service, call, &dispatcher->csrf_headers, dispatcher->is_put, error) &&
          (operation == nullptr || service->authorize(call, operation, error))))
        return false;
    uint64_t max_request_bytes = server_state->max_request_bytes;
    call->channel->read_limit_bytes += max_request_bytes - MIN(max_request_bytes, MAX_HEAD_BYTES);
    return true;
}

static bool receive_request(RequestDispatcher *dispatcher, const void **request, GError **error)
{
    const Service *service = dispatcher->server_state->service;
    ServerCall *call = &dispatcher->call;
    if (!receive_request_head(dispatcher, error))
        return false;
    const Operation *operation = dispatcher->operation =
        dispatcher->is_put ? service->put_operation : find_operation(service, call->soap);
    if (!ws_security_check_timestamp(call->soap, &dispatcher->fault.security_code, error) ||
        !authorize_request(dispatcher, error))
        return false;
    if (dispatcher->is_put)
        return true;
    int type = 0;
    *request = channel_receive_body(call->channel, &type);
    if (operation == nullptr || operation->request_type != type)
        return error_set(error, ERROR_BAD_REQUEST, "the body is not an operation of %s; see /?wsdl",
                         service->wsdl);
    call->is_fully_received =
        *request != nullptr && !operation->has_attachment && channel_receive_end(call->channel);
    return call->is_fully_received || (*request != nullptr && operation->has_attachment) ||
           channel_report_error(call->channel, ERROR_BAD_REQUEST, error);
}

static bool send_fault(RequestDispatcher *dispatcher, const GError *error)
{
    FaultContext *context = &dispatcher->fault;
    context->is_put = dispatcher->is_put;
    context->has_data_payload = dispatcher->is_put || (dispatcher->operation != nullptr &&
                                                       dispatcher->operation->has_data_payload);
    context->is_from_browser = dispatcher->csrf_headers.is_from_browser;
    return fault_send(dispatcher->call.channel, context, error);
}

static bool invoke_handler(RequestDispatcher *dispatcher, const void *request, void *response,
                           GError **error)
{
    const Operation *operation = dispatcher->operation;
    if (dispatcher->server_state->is_draining && !operation->is_continuation)
        return error_set(error, ERROR_BUSY, "%s is stopping; retry later", g_get_prgname());
    ServerCall *call = &dispatcher->call;
    bool ok = operation->handle(call, request, response, error);
    if (call->is_monitored)
        disconnect_monitor_unwatch(call->disconnect_monitor, call->channel->stream->fd);
    return ok;
}

static void record_call(RequestDispatcher *dispatcher, const GError *failure, int64_t start_us)
{
    const Operation *operation = dispatcher->operation;
    const ServerCall *call = &dispatcher->call;
    AuditEntry entry = call->audit_entry;
    entry.user = call->user != nullptr ? call->user : entry.user;
    entry.action = operation != nullptr ? operation->name : "(unknown)";
    entry.failure = failure;
    entry.is_poll = operation != nullptr && operation->is_polled;
    entry.bytes = failure == nullptr ? call->channel->sent_bytes : 0;
    metrics_record_call(dispatcher->server_state->metrics, operation, failure, entry.bytes,
                        g_get_monotonic_time() - start_us);
    if (failure != nullptr || operation == nullptr || !operation->audits_only_failures)
        audit_write(dispatcher->server_state->service->audit, &entry);
}

static bool handle_request(RequestDispatcher *dispatcher)
{
    ServerCall *call = &dispatcher->call;
    struct soap *soap = call->soap;
    g_autoptr(GError) error = nullptr;
    const void *request = nullptr;
    int64_t start_us = g_get_monotonic_time();
    bool is_received = receive_request(dispatcher, &request, &error);
    SocketStream *stream = call->channel->stream;
    if (!is_received && (dispatcher->has_served_page || stream->failure != nullptr))
        return stream->failure == nullptr && soap->keep_alive != 0;

    stream->wait_options.deadline_us = 0;
    const Operation *operation = dispatcher->operation;
    int active_call_increment = is_received && !operation->is_long_poll;
    dispatcher->server_state->n_active_calls += active_call_increment;
    void *response = is_received ? soap_types_alloc(soap, 1, operation->response_size) : nullptr;
    bool ok = is_received && invoke_handler(dispatcher, request, response, &error);
    if (!call->is_fully_received)
        soap->keep_alive = 0;
    server_call_require_min_rate(call);
    bool is_sent =
        ok ? channel_send(call->channel, nullptr, SOAP_OK, operation->response_type, response)
           : send_fault(dispatcher, error);
    record_call(dispatcher, ok ? nullptr : error, start_us);
    dispatcher->server_state->n_active_calls -= active_call_increment;
    return is_sent && soap->keep_alive != 0;
}

bool request_dispatcher_serve(RequestDispatcher *dispatcher, SocketStream *stream,
                              const char *address)
{
    ServerCall *call = &dispatcher->call;
    struct soap *soap = call->soap;
    server_call_begin(call, stream, address);
    uint64_t max_request_bytes = dispatcher->server_state->max_request_bytes;
    call->channel->read_limit_bytes = MIN(max_request_bytes, MAX_HEAD_BYTES);
    dispatcher->operation = nullptr;
    dispatcher->csrf_headers = (CsrfHeaders){0};
    dispatcher->route =
        (RequestRoute){.config = dispatcher->server_state->reverse_proxy, .peer_address = address};
    dispatcher->fault = (FaultContext){};
    dispatcher->rejection_reason = nullptr;
    dispatcher->has_served_page = dispatcher->is_put = false;

    /* Skips a trailing line break from the previous request. */
    soap->buflen = soap->frecv(soap, soap->buf, sizeof soap->buf);
    while (soap->bufidx < soap->buflen && g_ascii_isspace(soap->buf[soap->bufidx]))
        soap->bufidx++;
    if (soap->bufidx == soap->buflen)
        return stream->failure == nullptr;
    /* Requires an HTTP method, because gSOAP would also accept raw XML, gzip or DIME. */
    bool is_http = g_ascii_isupper(soap->buf[soap->bufidx]);
    if (is_http)
        request_head_prefetch(soap);
    bool is_reusable = is_http && handle_request(dispatcher);
    server_call_end(call);
    if (*dispatcher->route.client_address != '\0')
        connections_remove_forwarded_client(dispatcher->server_state->connections,
                                            dispatcher->route.client_address);
    return is_reusable;
}
