#include "common/soap/rpc_client.h"

#include <pthread.h>

#include "common/base/error.h"
#include "common/base/out_of_memory.h"
#include "common/base/scoped_lock.h"
#include "common/soap/http_put.h"
#include "common/soap/http_status.h"

enum {
    MAX_IDLE_CONNECTIONS = 64,
    /*
     * The maximum idle time of a pooled connection. The value is well below a server's
     * idle-timeout, so that the server does not close a connection just as the client reuses it.
     */
    MAX_IDLE_S = 120,
    PENDING_RESPONSE_TIMEOUT_US = 500000,
    MAX_RESPONSE_XML_BYTES = 64 << 20,
};

typedef enum { CLIENT_CALL_IDLE, CLIENT_CALL_ACTIVE, CLIENT_CALL_RESPONSE_PENDING } ClientCallState;

struct ClientCall {
    RpcClient *client;
    SocketStream *stream;
    Channel *channel;
    ClientCallState state;
    int64_t idle_since_us;
};

struct RpcClient {
    EndpointSettings settings;
    Address address;
    pthread_mutex_t lock;
    GQueue idle_calls;   /* Queue of ClientCall, most recently used first. */
    GHashTable *streams; /* The streams of all calls, idle or active. */
    /* The reason passed to rpc_client_close(), or nullptr while open. */
    const char *_Atomic close_reason;
};

static void close_connection(void *pointer)
{
    ClientCall *call = pointer;
    if (call == nullptr)
        return;
    pthread_mutex_lock(&call->client->lock);
    g_hash_table_remove(call->client->streams, call->stream);
    pthread_mutex_unlock(&call->client->lock);
    channel_free(call->channel);
    socket_stream_free(call->stream);
    g_free(call);
}

RpcClient *rpc_client_new(const EndpointSettings *settings, GError **error)
{
    g_auto(Address) address = {0};
    if (!address_parse(settings->url, &address, error))
        return nullptr;
    if (settings->peer_name != nullptr && !address.uses_tls) {
        error_set(error, ERROR_BAD_CONFIG, "%s must start with https://", settings->url);
        return nullptr;
    }
    RpcClient *client = g_new0(RpcClient, 1);
    client->settings = *settings;
    if (settings->label == nullptr)
        client->settings.label = settings->url;
    client->streams = g_hash_table_new(nullptr, nullptr);
    client->address = address;
    address.host = nullptr;
    pthread_mutex_init(&client->lock, nullptr);
    return client;
}

void rpc_client_free(RpcClient *client)
{
    if (client == nullptr)
        return;
    g_queue_clear_full(&client->idle_calls, close_connection);
    g_hash_table_unref(client->streams);
    pthread_mutex_destroy(&client->lock);
    address_clear(&client->address);
    g_free(client);
}

static void shutdown_stream(void *stream, [[maybe_unused]] void *value,
                            [[maybe_unused]] void *context)
{
    shutdown(((const SocketStream *)stream)->fd, SHUT_RDWR);
}

void rpc_client_close(RpcClient *client, const char *reason)
{
    MUTEX_LOCK_SCOPED(&client->lock);
    client->close_reason = reason;
    g_hash_table_foreach(client->streams, shutdown_stream, nullptr);
}

static bool check_client_open(const RpcClient *client, GError **error)
{
    const char *reason = client->close_reason;
    return reason == nullptr || error_set(error, ERROR_UNREACHABLE, "%s", reason);
}

/*
 * Returns whether `call` received an HTTP response without a SOAP envelope, such as a reverse
 * proxy's error page. Only a daemon that authenticates by password can be behind a reverse proxy.
 */
static bool has_response_without_envelope(const ClientCall *call)
{
    const Channel *channel = call->channel;
    int status = channel->soap->status;
    return call->client->settings.peer_name == nullptr && !channel->has_envelope &&
           status >= HTTP_STATUS_OK && status <= HTTP_STATUS_MAX &&
           (status >= HTTP_STATUS_MULTIPLE_CHOICES || channel->stream->failure == nullptr);
}

static bool report_call_error(ClientCall *call, GError **error)
{
    const char *url = call->client->settings.label;
    if (!check_client_open(call->client, error))
        return false;
    if (call->channel->soap->error == HTTP_STATUS_UNAUTHORIZED)
        return error_set(error, ERROR_UNAUTHORIZED, "%s rejected the user name or password", url);
    const struct soap *soap = call->channel->soap;
    if (has_response_without_envelope(call))
        return http_status_set_error(soap->status, url, soap->endpoint, error);
    g_autoptr(GError) cause = nullptr;
    channel_report_error(call->channel, ERROR_PROTOCOL, &cause);
    /* The error from a failed liveness probe already starts with the URL. */
    if ((cause->code == ERROR_UNREACHABLE || cause->code == ERROR_PROTOCOL) &&
        !g_str_has_prefix(cause->message, url))
        g_prefix_error(&cause, "%s: ", url);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static void *receive_message(ClientCall *call, int *type)
{
    Channel *channel = call->channel;
    channel->read_limit_bytes = MAX_RESPONSE_XML_BYTES;
    void *body = channel_receive_head(channel) ? channel_receive_body(channel, type) : nullptr;
    if (body == nullptr || (channel->soap->mode & SOAP_ENC_MIME) != 0)
        return body;
    if (!channel_receive_end(channel))
        return nullptr;
    call->state = CLIENT_CALL_IDLE;
    return body;
}

static void notify_if_disconnected(const ClientCall *call)
{
    const EndpointSettings *settings = &call->client->settings;
    if (settings->on_disconnect != nullptr && socket_stream_is_disconnected(call->stream))
        settings->on_disconnect(settings->context);
}

static bool is_connection_reusable(ClientCall *call)
{
    int type = 0;
    if (g_get_monotonic_time() - call->idle_since_us > MAX_IDLE_S * (int64_t)G_USEC_PER_SEC)
        return false;
    /*
     * The deadline is measured from when the call became idle. Otherwise each idle connection to an
     * unresponsive daemon would add a full timeout.
     */
    call->stream->wait_options.deadline_us = call->idle_since_us + PENDING_RESPONSE_TIMEOUT_US;
    if (call->state == CLIENT_CALL_RESPONSE_PENDING)
        receive_message(call, &type);
    bool can_reuse = call->state == CLIENT_CALL_IDLE && call->channel->soap->keep_alive != 0 &&
                     socket_stream_is_idle(call->stream);
    if (!can_reuse)
        notify_if_disconnected(call);
    return can_reuse;
}

static ClientCall *pop_idle_call(RpcClient *client)
{
    MUTEX_LOCK_SCOPED(&client->lock);
    return g_queue_pop_head(&client->idle_calls);
}

static SocketStream *open_stream(RpcClient *client, const WaitOptions *wait_options)
{
    const EndpointSettings *settings = &client->settings;
    SocketStream *stream = settings->connect != nullptr
                               ? settings->connect(settings->context, wait_options)
                               : socket_stream_connect(&client->address, wait_options);
    /*
     * Without TCP keepalive, a call that is blocked on its response would not detect a broken
     * connection for hours.
     */
    if (stream->failure == nullptr && settings->connect == nullptr)
        socket_stream_enable_keepalive(stream);
    if (stream->failure == nullptr && stream->ssl == nullptr && client->address.uses_tls)
        socket_stream_start_tls(stream, settings->tls, client->address.host, settings->peer_name);
    MUTEX_LOCK_SCOPED(&client->lock);
    g_hash_table_add(client->streams, stream);
    if (stream->failure == nullptr)
        check_client_open(client, &stream->failure);
    return stream;
}

ClientCall *rpc_client_begin_call(RpcClient *client, const WaitOptions *wait_options,
                                  GError **error)
{
    if (!check_client_open(client, error))
        return nullptr;
    /*
     * The liveness probe extends the timeout only while the daemon executes the call, and not
     * during connection setup.
     */
    WaitOptions options_without_probe = *wait_options;
    options_without_probe.liveness_probe = nullptr;
    ClientCall *call = nullptr;
    while ((call = pop_idle_call(client)) != nullptr) {
        call->stream->wait_options = options_without_probe;
        if (is_connection_reusable(call))
            break;
        close_connection(call);
    }
    if (call == nullptr) {
        call = g_new0(ClientCall, 1);
        call->client = client;
        call->channel = channel_new(call);
        if (call->channel == nullptr) {
            g_free(call);
            out_of_memory_report(error, "a connection");
            return nullptr;
        }
        call->stream = open_stream(client, &options_without_probe);
    }
    call->stream->wait_options = *wait_options;
    channel_reset(call->channel, call->stream);
    if (call->stream->failure == nullptr)
        return call;
    report_call_error(call, error);
    close_connection(call);
    return nullptr;
}

Channel *client_call_get_channel(ClientCall *call)
{
    return call->channel;
}

/*
 * Reports a failed send, after trying to read an early response: a reverse proxy may reject a
 * request and close the connection before the body has been sent.
 */
static bool report_send_error(ClientCall *call, GError **error)
{
    SocketStream *stream = call->stream;
    if (call->client->settings.peer_name == nullptr && stream->failure != nullptr &&
        stream->failure->code == ERROR_UNREACHABLE && socket_stream_is_disconnected(stream)) {
        GError *send_failure = g_steal_pointer(&stream->failure);
        int type = 0;
        channel_reset(call->channel, stream);
        receive_message(call, &type);
        call->state = CLIENT_CALL_ACTIVE;
        g_clear_error(&stream->failure);
        stream->failure = send_failure;
    }
    return report_call_error(call, error);
}

bool client_call_send(ClientCall *call, int type, const void *request, GError **error)
{
    const EndpointSettings *settings = &call->client->settings;
    call->state = CLIENT_CALL_ACTIVE;
    call->channel->soap->userid = settings->user;
    call->channel->soap->passwd = settings->password;
    return channel_send(call->channel, settings->url, 0, type, request) ||
           report_send_error(call, error);
}

bool client_call_put(ClientCall *call, const char *target, InputStream *body, GError **error)
{
    call->state = CLIENT_CALL_ACTIVE;
    const EndpointSettings *peer = &call->client->settings;
    return http_put_send(call->stream, &(PutEndpoint){peer->url, peer->user, peer->password},
                         target, body, error) &&
           (call->stream->failure == nullptr || report_send_error(call, error));
}

static void report_fault(const ClientCall *call, const struct SOAP_ENV__Fault *fault,
                         GError **error)
{
    const struct _fm__Problem *fault_detail =
        fault->detail != nullptr ? fault->detail->fm__Problem : nullptr;
    if (fault_detail == nullptr || fault_detail->message == nullptr) {
        error_set(error, ERROR_PROTOCOL, "%s: %s", call->client->settings.label,
                  fault->faultstring != nullptr ? fault->faultstring
                                                : "SOAP fault without a faultstring");
        return;
    }
    error_set(error, error_code_from_name(fault_detail->code), "%s", fault_detail->message);
    /* A peer that is authenticated by name may not attribute an error to another site. */
    if (fault_detail->site != nullptr && call->client->settings.peer_name == nullptr)
        error_set_site(error, fault_detail->site);
}

void *client_call_receive(ClientCall *call, int type, GError **error)
{
    int received_type = 0;
    void *body = receive_message(call, &received_type);
    /*
     * Check whether the client is closed, because reads on a socket still return buffered data
     * after shutdown().
     */
    if (!check_client_open(call->client, error))
        return nullptr;
    if (body != nullptr && received_type == type)
        return body;
    if (body == nullptr)
        report_call_error(call, error);
    else if (received_type == SOAP_TYPE_SOAP_ENV__Fault)
        report_fault(call, body, error);
    else
        error_set(error, ERROR_PROTOCOL, "%s sent the response of a different operation",
                  call->client->settings.label);
    return nullptr;
}

void *client_call_invoke(ClientCall *call, int type, int response_type, const void *request,
                         GError **error)
{
    return call != nullptr && client_call_send(call, type, request, error)
               ? client_call_receive(call, response_type, error)
               : nullptr;
}

bool client_call_receive_attachment(ClientCall *call, const struct fm__Packed *packed,
                                    Buffer *buffer, GError **error)
{
    if (!channel_receive_attachment(call->channel, packed, buffer))
        return budget_check(buffer->budget, error) && report_call_error(call, error);
    call->state = CLIENT_CALL_IDLE;
    return true;
}

void client_call_ignore_response(ClientCall *call)
{
    call->state = CLIENT_CALL_RESPONSE_PENDING;
}

void client_call_free(ClientCall *call)
{
    if (call == nullptr)
        return;
    if (call->state == CLIENT_CALL_ACTIVE) {
        notify_if_disconnected(call);
        close_connection(call);
        return;
    }
    RpcClient *client = call->client;
    call->idle_since_us = g_get_monotonic_time();
    pthread_mutex_lock(&client->lock);
    g_queue_push_head(&client->idle_calls, call);
    ClientCall *evicted_call = client->idle_calls.length > MAX_IDLE_CONNECTIONS
                                   ? g_queue_pop_tail(&client->idle_calls)
                                   : nullptr;
    pthread_mutex_unlock(&client->lock);
    close_connection(evicted_call);
}
