/* common/remote/proxy_client.h: the RPC client of the command and of libfedmine. */
#pragma once

#include "common/query/query_result.h"

typedef struct ProxyClient ProxyClient;

/*
 * Creates a client from the configuration file `config_path`. If `config_path` is nullptr, uses the
 * file that FEDMINE_CONFIG specifies, or else fedmine/client.conf in the XDG configuration
 * directory. The connection is opened by the first RPC call. Fails with ERROR_BAD_CONFIG.
 */
[[nodiscard]] ProxyClient *proxy_client_new(const char *config_path, GError **error);

/*
 * Creates a client like proxy_client_new(). `overrides` is a null-terminated list of alternating
 * names and values that replace settings of the file. If `overrides` sets "url" and `config_path`
 * is nullptr, no file is read, so that a stored password is never sent to another server.
 */
[[nodiscard]] ProxyClient *proxy_client_new_with_overrides(const char *config_path,
                                                           const char *const *overrides,
                                                           GError **error);

/*
 * Creates a client that shares the settings and the connection pool of `parent`, which must outlive
 * it. Different children of one parent may be used concurrently.
 */
[[nodiscard]] ProxyClient *proxy_client_new_child(const ProxyClient *parent, GError **error);
void proxy_client_free(ProxyClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProxyClient, proxy_client_free)

/*
 * Starts a call, as in common/soap/rpc_client.h. Cancelling `budget` aborts the call. Only one call
 * may be active at a time.
 */
struct ClientCall *proxy_client_begin_call(ProxyClient *client, Budget *budget, GError **error);

/*
 * Copies `text` into the memory of `call`, for use in its request. Returns nullptr if `call` or
 * `text` is nullptr.
 */
char *proxy_client_copy_string(struct ClientCall *call, const char *text);

/*
 * Executes a validated `query` on `dataset`, or on the proxy's only dataset if `dataset` is
 * nullptr. The progress counters of `budget` are updated during the call, and cancelling `budget`
 * cancels the job at the proxy and the sites. The result is unranked. An error keeps the proxy's
 * error code and site.
 */
QueryResult *proxy_client_execute_query(ProxyClient *client, const char *dataset,
                                        const Query *query, Budget *budget, GError **error);

const char *proxy_client_get_url(const ProxyClient *client);
const char *proxy_client_get_user(const ProxyClient *client);

/* Receives the warnings of an operation, such as the rows that an upload skipped. */
typedef struct {
    void (*handle_note)(void *context, const char *note);
    void *context;
} NoteHandler;

/* Sets the handler for proxy_client_report_note(). Without a handler, notes are discarded. */
void proxy_client_set_note_handler(ProxyClient *client, NoteHandler handler);
void proxy_client_report_note(const ProxyClient *client, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
