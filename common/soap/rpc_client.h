/* common/soap/rpc_client.h: RPC calls to one daemon, over a pool of persistent connections. */
#pragma once

#include "common/net/input_stream.h"
#include "common/soap/channel.h"

typedef struct RpcClient RpcClient;

/*
 * One RPC call on one connection. The call's messages, and memory from the call's gSOAP context,
 * are valid until the call is freed.
 */
typedef struct ClientCall ClientCall;

/*
 * The settings for connecting to one daemon. All members are borrowed for the lifetime of the
 * RpcClient.
 */
typedef struct {
    const char *url;
    SSL_CTX *tls; /* The TLS client context, which is required for an https URL. */
    /* The required common name of the peer, or nullptr to verify the URL's host. */
    const char *peer_name;
    const char *user, *password;
    /*
     * Optional. Supplies each new stream instead of a connection to `url`. The stream may be in the
     * failed state.
     */
    SocketStream *(*connect)(void *context, const WaitOptions *wait_options);
    /*
     * Optional. Called when the daemon closes the connection of an active call, or a recently used
     * idle connection.
     */
    void (*on_disconnect)(void *context);
    void *context;
    const char *label; /* The daemon's name in error messages; nullptr selects the URL. */
} EndpointSettings;

/* Creates a thread-safe client without connecting. */
[[nodiscard]] RpcClient *rpc_client_new(const EndpointSettings *settings, GError **error);
void rpc_client_free(RpcClient *client);

/*
 * Shuts down every connection, including those in use. Later calls fail with ERROR_UNREACHABLE and
 * the message `reason`, which is borrowed.
 */
void rpc_client_close(RpcClient *client, const char *reason);

/* Starts a call on an idle or new connection. `wait_options` applies to the entire call. */
ClientCall *rpc_client_begin_call(RpcClient *client, const WaitOptions *wait_options,
                                  GError **error);

/* Returns the channel, whose gSOAP context is used to build the request. */
Channel *client_call_get_channel(ClientCall *call);

/* Sends `request` without waiting for the response. `type` is a SOAP_TYPE number. */
bool client_call_send(ClientCall *call, int type, const void *request, GError **error);

/*
 * Alternative to client_call_send(): sends `body` by HTTP PUT to `target`, a path and query
 * relative to the URL.
 */
bool client_call_put(ClientCall *call, const char *target, InputStream *body, GError **error);

/*
 * Returns the response, or nullptr on error. A SOAP fault is converted to the error that the daemon
 * reported.
 */
void *client_call_receive(ClientCall *call, int type, GError **error);

/*
 * Sends `request` and returns the response. If `call` is nullptr after a failed
 * rpc_client_begin_call(), returns nullptr and leaves `error` unchanged.
 */
void *client_call_invoke(ClientCall *call, int type, int response_type, const void *request,
                         GError **error);
#define CLIENT_CALL_INVOKE(call, operation, ...)                                                   \
    client_call_invoke(call, SOAP_TYPE__##operation, SOAP_TYPE__##operation##Response, __VA_ARGS__)

/*
 * Appends the response's attachment to `buffer`. Must be called if the response has a packed
 * element.
 */
bool client_call_receive_attachment(ClientCall *call, const struct fm__Packed *packed,
                                    Buffer *buffer, GError **error);

/*
 * Marks a small response as unneeded, so that client_call_free() neither waits for the response nor
 * closes the connection.
 */
void client_call_ignore_response(ClientCall *call);

/*
 * Frees `call`. If the call is unfinished, closes the connection, which cancels the call at the
 * daemon.
 */
void client_call_free(ClientCall *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ClientCall, client_call_free)
