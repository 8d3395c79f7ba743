/*
 * common/soap/server.h: accepts connections and serves each request on a worker thread.
 *
 * Idle connections are registered in epoll and use no thread. The workers wait in epoll directly,
 * so a request wakes exactly one, and the last idle worker starts another before it serves a
 * request. A short call therefore never queues behind long or slow calls.
 */
#pragma once

#include "common/base/log.h"
#include "common/config/settings.h"
#include "common/soap/service.h"

/* The [server] section of proxy.conf and agent.conf. */
typedef struct {
    char *listen;
    char *certificate, *key;
    char *public_url;
    GStrv trusted_proxies;
    char *state;
    uint64_t max_connections, max_connections_per_address;
    uint64_t max_request_bytes;
    uint64_t request_timeout_s, idle_timeout_s, drain_timeout_s;
    char *log_level_name;
    LogLevel log_level; /* Parsed from `log_level_name` by daemon_read_config(). */
} ServerSettings;

extern const Setting server_settings[];

typedef struct Server Server;

/* Validates the settings and loads the keys. `settings` and `service` must outlive the server. */
[[nodiscard]] Server *server_new(const ServerSettings *settings, const Service *service,
                                 GError **error);
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

bool server_listen(Server *server, GError **error);

/*
 * Copies the reloadable settings from `settings` to `server`. Only the thread that runs the server
 * may call this function.
 */
void server_set_limits(Server *server, const ServerSettings *settings);

/*
 * Serves requests. Returns true when `signal_fd` becomes readable, or false when draining is
 * complete.
 */
bool server_run(Server *server, int signal_fd);

/*
 * Rejects new calls, and makes server_run() return when the running calls finish or drain-timeout
 * expires.
 */
void server_drain(Server *server);

/*
 * Cancels the running calls and waits for the worker threads to exit. Must be called after the last
 * server_run().
 */
void server_stop(Server *server);
