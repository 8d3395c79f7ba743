#include "common/soap/server.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/parallel.h"
#include "common/base/scoped_lock.h"
#include "common/soap/request_dispatcher.h"

enum {
    TICK_INTERVAL_MS = 1000,
    WORKER_IDLE_MS = 60000,
    HEAP_TRIM_IDLE_TICKS = 30,
    RESOURCE_RETRY_DELAY_US = 50000,
    DRAIN_POLL_MS = 10
};

#define FIELD(type, member) SETTING_##type, offsetof(ServerSettings, member)

const Setting server_settings[] = {
    {"listen", FIELD(TEXT, listen), SETTING_REQUIRED},
    {"certificate", FIELD(PATH, certificate), nullptr},
    {"key", FIELD(PATH, key), nullptr},
    {"public-url", FIELD(TEXT, public_url), nullptr},
    {"trusted-proxy", FIELD(LIST, trusted_proxies), nullptr},
    {"state", FIELD(PATH, state), "state"},
    {"max-connections", SETTING_RELOADABLE | FIELD(NUMBER, max_connections), "4096"},
    {"max-per-address", SETTING_RELOADABLE | FIELD(NUMBER, max_connections_per_address), "2048"},
    {"max-request", SETTING_RELOADABLE | FIELD(BYTES, max_request_bytes), "16M"},
    {"request-timeout", SETTING_RELOADABLE | FIELD(NUMBER, request_timeout_s), "30"},
    {"idle-timeout", SETTING_RELOADABLE | FIELD(NUMBER, idle_timeout_s), "300"},
    {"drain-timeout", SETTING_RELOADABLE | FIELD(NUMBER, drain_timeout_s), "30"},
    {"log-level", SETTING_RELOADABLE | FIELD(TEXT, log_level_name), "info"},
    {0},
};

struct Server {
    const ServerSettings *settings;
    const Service *service;
    Address address;
    SSL_CTX *tls;
    int listen_fd, epoll_fd, stop_fd;
    ServerState state;
    uint64_t max_connections, drain_timeout_s;
    _Atomic uint64_t request_timeout_s, idle_timeout_s;
    int64_t next_tick_us, drain_deadline_us;
    int n_processors;
    _Atomic int n_idle_workers;
    _Atomic unsigned idle_ticks;

    pthread_mutex_t lock;
    _Atomic int n_workers;  /* The number of worker threads that are not joined yet. */
    GArray *exited_threads; /* Array of pthread_t, protected by `lock`. */
};

static bool configure_listener(Server *server, GError **error)
{
    const ServerSettings *settings = server->settings;
    /*
     * Reverse proxy settings apply only to password authentication, because a reverse proxy cannot
     * terminate a connection whose peer is identified by a certificate.
     */
    bool uses_passwords = server->service->peer_name == nullptr;
    server->state.reverse_proxy =
        reverse_proxy_config_new(&server->address, uses_passwords ? settings->public_url : nullptr,
                                 uses_passwords ? settings->trusted_proxies : nullptr, error);
    if (server->state.reverse_proxy == nullptr)
        return false;
    if (server->service->reverse_connection_fd != 0 && g_str_equal(settings->listen, "none"))
        return true;
    if (!address_parse(settings->listen, &server->address, error))
        return false;
    if (!server->address.uses_tls && server->service->peer_name != nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "listen: an agent serves https:// only");
    if (server->address.uses_tls && (settings->certificate == nullptr || settings->key == nullptr))
        return error_set(error, ERROR_BAD_CONFIG, "listen: https requires a certificate and a key");
    g_autoptr(Addresses) addresses = address_resolve(&server->address, error);
    if (addresses == nullptr || !server->address.uses_tls)
        return addresses != nullptr;
    server->tls = tls_server_context_new(
        &(TlsFiles){settings->certificate, settings->key, server->service->authority}, error);
    return server->tls != nullptr;
}

void server_set_limits(Server *server, const ServerSettings *settings)
{
    server->max_connections = settings->max_connections;
    server->state.max_connections_per_address = settings->max_connections_per_address;
    server->state.max_request_bytes = settings->max_request_bytes;
    server->request_timeout_s = settings->request_timeout_s;
    server->idle_timeout_s = settings->idle_timeout_s;
    server->drain_timeout_s = settings->drain_timeout_s;
}

Server *server_new(const ServerSettings *settings, const Service *service, GError **error)
{
    g_autoptr(Server) server = g_new0(Server, 1);
    server->settings = settings;
    server->service = service;
    server->listen_fd = -1;
    server->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    server->stop_fd = eventfd(0, EFD_CLOEXEC);
    epoll_ctl(server->epoll_fd, EPOLL_CTL_ADD, server->stop_fd,
              &(struct epoll_event){.events = EPOLLIN});
    server->state = (ServerState){service, disconnect_monitor_new(), connections_new(),
                                  .metrics = metrics_new(service)};
    server_set_limits(server, settings);
    server->n_processors = (int)parallel_get_thread_count(0);
    server->exited_threads = g_array_new(FALSE, FALSE, sizeof(pthread_t));
    pthread_mutex_init(&server->lock, nullptr);
    return configure_listener(server, error) ? g_steal_pointer(&server) : nullptr;
}

bool server_listen(Server *server, GError **error)
{
    if (server->address.host == nullptr)
        return true;
    server->listen_fd = address_listen(&server->address, error);
    return server->listen_fd >= 0;
}

void server_free(Server *server)
{
    if (server == nullptr)
        return;
    connections_free(server->state.connections);
    if (server->listen_fd >= 0)
        close(server->listen_fd);
    close(server->epoll_fd);
    close(server->stop_fd);
    disconnect_monitor_free(server->state.disconnect_monitor);
    metrics_free(server->state.metrics);
    reverse_proxy_config_free(server->state.reverse_proxy);
    g_array_unref(server->exited_threads);
    pthread_mutex_destroy(&server->lock);
    SSL_CTX_free(server->tls);
    address_clear(&server->address);
    g_free(server);
}

static int64_t compute_deadline_us(uint64_t seconds)
{
    return g_get_monotonic_time() + (int64_t)seconds * G_USEC_PER_SEC;
}

static void register_idle_connection(Server *server, Connection *connection, int operation,
                                     uint64_t timeout_s)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.ptr = connection};
    int fd = connection->stream->fd;
    connection->idle_deadline_us = compute_deadline_us(timeout_s);
    if (epoll_ctl(server->epoll_fd, operation, fd, &event) != 0)
        connections_close(server->state.connections, connection);
}

static bool serve_next_request(Server *server, RequestDispatcher *dispatcher,
                               Connection *connection)
{
    SocketStream *stream = connection->stream;
    uint64_t timeout_s = server->request_timeout_s;
    stream->wait_options = (WaitOptions){.timeout_s = timeout_s,
                                         .setting_name = "request-timeout",
                                         .deadline_us = compute_deadline_us(timeout_s)};
    if (server->tls == nullptr || connection->is_handshake_done)
        return request_dispatcher_serve(dispatcher, stream, connection->address);
    connection->is_handshake_done =
        socket_stream_start_tls(stream, server->tls, nullptr, server->service->peer_name);
    if (!connection->is_handshake_done)
        log_warning("rejected a connection: %s", stream->failure->message);
    return connection->is_handshake_done;
}

static void serve_connection(Server *server, RequestDispatcher *dispatcher, Connection *connection)
{
    /*
     * This atomic exchange synchronizes with the previous worker's store in
     * register_idle_connection().
     */
    atomic_exchange(&connection->idle_deadline_us, 0);
    server->idle_ticks = 0;
    bool is_reusable = serve_next_request(server, dispatcher, connection);
    while (is_reusable && socket_stream_has_buffered_data(connection->stream))
        is_reusable = serve_next_request(server, dispatcher, connection);
    if (!is_reusable)
        socket_stream_shutdown_and_drain(connection->stream);
    /*
     * Increment `n_idle_workers` first; otherwise the connection's next request would start an
     * unnecessary thread.
     */
    server->n_idle_workers++;
    if (is_reusable)
        register_idle_connection(server, connection, EPOLL_CTL_MOD, server->idle_timeout_s);
    else
        connections_close(server->state.connections, connection);
}

static void *run_worker(void *argument);

static void start_worker(Server *server)
{
    pthread_t thread;
    pthread_mutex_lock(&server->lock);
    server->n_idle_workers++;
    int status = pthread_create(&thread, nullptr, run_worker, server);
    if (status == 0)
        server->n_workers++;
    else
        server->n_idle_workers--;
    pthread_mutex_unlock(&server->lock);
    if (status != 0)
        log_error("cannot start a worker: %s", g_strerror(status));
}

static bool try_release_idle_worker(Server *server)
{
    int n_idle_workers = server->n_idle_workers;
    return n_idle_workers > 2 && atomic_compare_exchange_strong(
                                     &server->n_idle_workers, &n_idle_workers, n_idle_workers - 1);
}

/*
 * Yields the CPU between calls when all processors are busy. Under continuous load a worker never
 * sleeps, and uses its full time slice. A worker that is preempted during a call would then wait
 * for one time slice of every other worker; with yielding it waits for one call of each. The
 * `knowledge` benchmark shows the difference at the 99th percentile.
 */
static void yield_if_saturated(const Server *server)
{
    if (server->n_workers - server->n_idle_workers >= server->n_processors)
        sched_yield();
}

static void *run_worker(void *argument)
{
    Server *server = argument;
    RequestDispatcher *dispatcher = nullptr;
    while ((dispatcher = request_dispatcher_new(&server->state)) == nullptr)
        g_usleep(RESOURCE_RETRY_DELAY_US);
    for (;;) {
        struct epoll_event event = {0};
        int n_events = epoll_wait(server->epoll_fd, &event, 1, WORKER_IDLE_MS);
        if (n_events == 1 ? event.data.ptr == nullptr
                          : n_events == 0 && try_release_idle_worker(server))
            break;
        if (n_events != 1)
            continue;
        if (--server->n_idle_workers == 0)
            start_worker(server);
        serve_connection(server, dispatcher, event.data.ptr);
        yield_if_saturated(server);
    }
    request_dispatcher_free(dispatcher);
    pthread_t self = pthread_self();
    MUTEX_LOCK_SCOPED(&server->lock);
    g_array_append_val(server->exited_threads, self);
    return nullptr;
}

static void accept_connection(Server *server)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    int fd =
        accept4(server->listen_fd, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED) {
            log_error("cannot accept a connection: %s", g_strerror(errno));
            g_usleep(RESOURCE_RETRY_DELAY_US);
        }
        return;
    }
    Connection *connection = g_new0(Connection, 1);
    connection->stream = socket_stream_new(fd);
    getnameinfo((struct sockaddr *)&peer, size, connection->address, sizeof connection->address,
                nullptr, 0, NI_NUMERICHOST);
    Connections *connections = server->state.connections;
    bool exceeds_address_limit =
        connections_add(connections, connection) > server->state.max_connections_per_address &&
        !reverse_proxy_is_trusted(server->state.reverse_proxy, connection->address);
    bool exceeds_total_limit = connections_count(connections) > server->max_connections;
    if (!exceeds_total_limit && !exceeds_address_limit) {
        log_debug("accepted a connection from %s", connection->address);
        register_idle_connection(server, connection, EPOLL_CTL_ADD, server->request_timeout_s);
    } else {
        log_warning(
            "rejected a connection from %s: the number of open connections exceeds the limit (%s)",
            connection->address, exceeds_total_limit ? "max-connections" : "max-per-address");
        connections_close(server->state.connections, connection);
    }
}

static void accept_reverse_connection(Server *server)
{
    void *stream = nullptr;
    if (read(server->service->reverse_connection_fd, &stream, sizeof stream) != sizeof stream)
        return;
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){.stream = stream, .is_handshake_done = true};
    connections_add(server->state.connections, connection);
    /*
     * EPOLLOUT fires immediately, which is needed because TLS may have buffered the request
     * already.
     */
    struct epoll_event event = {.events = EPOLLOUT | EPOLLONESHOT, .data.ptr = connection};
    if (epoll_ctl(server->epoll_fd, EPOLL_CTL_ADD, connection->stream->fd, &event) != 0)
        connections_close(server->state.connections, connection);
}

/* Joins the exited worker threads, and returns the number of remaining workers. */
static int join_exited_workers(Server *server)
{
    MUTEX_LOCK_SCOPED(&server->lock);
    for (guint i = 0; i < server->exited_threads->len; i++, server->n_workers--)
        pthread_join(g_array_index(server->exited_threads, pthread_t, i), nullptr);
    g_array_set_size(server->exited_threads, 0);
    return server->n_workers;
}

static void run_periodic_tasks(Server *server)
{
    connections_shutdown(server->state.connections, false);
    join_exited_workers(server);
    server->service->run_maintenance(server->service->context);
    audit_flush(server->service->audit);
    /* Freed memory is retained under load, and returned to the system when the server is idle. */
    if (++server->idle_ticks % HEAP_TRIM_IDLE_TICKS == 0)
        malloc_trim(0);
}

void server_drain(Server *server)
{
    server->drain_deadline_us = compute_deadline_us(server->drain_timeout_s);
    server->state.is_draining = true;
}

static bool has_drained(const Server *server)
{
    const Service *service = server->service;
    if (!server->state.is_draining)
        return false;
    if (server->state.n_active_calls == 0 &&
        (service->is_busy == nullptr || !service->is_busy(service->context)))
        return true;
    bool has_timed_out = g_get_monotonic_time() >= server->drain_deadline_us;
    if (has_timed_out)
        log_warning("cancelling the requests that have exceeded drain-timeout");
    return has_timed_out;
}

bool server_run(Server *server, int signal_fd)
{
    int reverse_connection_fd = server->service->reverse_connection_fd;
    struct pollfd poll_fds[] = {
        {.fd = signal_fd, .events = POLLIN},
        {.fd = server->listen_fd, .events = POLLIN},
        {.fd = disconnect_monitor_get_fd(server->state.disconnect_monitor), .events = POLLIN},
        {.fd = reverse_connection_fd != 0 ? reverse_connection_fd : -1, .events = POLLIN}};
    if (server->n_idle_workers == 0)
        start_worker(server);
    while (poll_fds[0].revents == 0 && !has_drained(server)) {
        poll(poll_fds, G_N_ELEMENTS(poll_fds),
             server->state.is_draining ? DRAIN_POLL_MS : TICK_INTERVAL_MS);
        if (poll_fds[1].revents != 0)
            accept_connection(server);
        if (poll_fds[2].revents != 0)
            disconnect_monitor_check(server->state.disconnect_monitor);
        if (poll_fds[3].revents != 0)
            accept_reverse_connection(server);
        if (g_get_monotonic_time() >= server->next_tick_us) {
            server->next_tick_us = compute_deadline_us(1);
            run_periodic_tasks(server);
        }
    }
    return poll_fds[0].revents != 0;
}

void server_stop(Server *server)
{
    eventfd_write(server->stop_fd, 1);
    connections_shutdown(server->state.connections, true);
    while (join_exited_workers(server) > 0) {
        poll(&(struct pollfd){.fd = disconnect_monitor_get_fd(server->state.disconnect_monitor),
                              .events = POLLIN},
             1, 1);
        disconnect_monitor_check(server->state.disconnect_monitor);
    }
}
