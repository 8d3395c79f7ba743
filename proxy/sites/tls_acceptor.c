#include "proxy/sites/tls_acceptor.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/log.h"

enum {
    MAX_CONNECTIONS = 512,
    HANDSHAKE_TIMEOUT_S = 15,
    ACCEPT_RETRY_DELAY_US = 50000,
    REAP_INTERVAL_MS = 1000
};

typedef struct {
    TlsAcceptor *acceptor;
    SocketStream *stream;
    /* The connection's budget. Cancelling the budget aborts the connection handler. */
    Budget *budget;
    pthread_t thread;
    _Atomic bool is_finished;
} AcceptedConnection;

struct TlsAcceptor {
    SSL_CTX *tls;
    ConnectionHandler handler;
    void *context;
    int listen_fd, stop_fd;
    pthread_t thread;
    /* The open connections, oldest first. Accessed only by the accept thread. */
    GQueue connections;
};

static void *run_connection_thread(void *argument)
{
    AcceptedConnection *connection = argument;
    SocketStream *stream = connection->stream;
    stream->wait_options = (WaitOptions){
        .timeout_s = HANDSHAKE_TIMEOUT_S,
        .setting_name = "greeting",
        .deadline_us = g_get_monotonic_time() + HANDSHAKE_TIMEOUT_S * (int64_t)G_USEC_PER_SEC,
        .budget = connection->budget};
    if (socket_stream_start_tls(stream, connection->acceptor->tls, nullptr, nullptr))
        stream = connection->acceptor->handler(connection->acceptor->context, stream);
    socket_stream_free(stream);
    connection->is_finished = true;
    return nullptr;
}

static void connection_free(void *pointer)
{
    AcceptedConnection *connection = pointer;
    pthread_join(connection->thread, nullptr);
    budget_unref(connection->budget);
    g_free(connection);
}

static void reap_connections(TlsAcceptor *acceptor)
{
    for (GList *iter = acceptor->connections.head, *next = nullptr; iter != nullptr; iter = next) {
        next = iter->next;
        if (((AcceptedConnection *)iter->data)->is_finished) {
            connection_free(iter->data);
            g_queue_delete_link(&acceptor->connections, iter);
        }
    }
}

static void cancel_connection(void *connection, [[maybe_unused]] void *unused)
{
    budget_cancel(((AcceptedConnection *)connection)->budget);
}

/*
 * Cancels the oldest connections when more than half of MAX_CONNECTIONS are open. A site sends its
 * control message immediately, so the oldest connections are idle ones, which could otherwise block
 * sites from connecting.
 */
static void evict_oldest_connections(TlsAcceptor *acceptor)
{
    GList *iter = acceptor->connections.head;
    for (guint remaining_count = acceptor->connections.length;
         remaining_count > MAX_CONNECTIONS / 2; remaining_count--, iter = iter->next)
        cancel_connection(iter->data, nullptr);
    if (acceptor->connections.length >= MAX_CONNECTIONS)
        connection_free(g_queue_pop_head(&acceptor->connections));
}

static void accept_connection(TlsAcceptor *acceptor)
{
    int fd = accept4(acceptor->listen_fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        if (errno != EAGAIN && errno != ECONNABORTED) {
            log_error("cannot accept a site's connection: %s", g_strerror(errno));
            g_usleep(ACCEPT_RETRY_DELAY_US);
        }
        return;
    }
    evict_oldest_connections(acceptor);
    AcceptedConnection *connection = g_new(AcceptedConnection, 1);
    *connection = (AcceptedConnection){
        .acceptor = acceptor, .stream = socket_stream_new(fd), .budget = budget_new(0, 0)};
    if (pthread_create(&connection->thread, nullptr, run_connection_thread, connection) == 0) {
        g_queue_push_tail(&acceptor->connections, connection);
        return;
    }
    socket_stream_free(connection->stream);
    budget_unref(connection->budget);
    g_free(connection);
}

static void *run_accept_loop(void *argument)
{
    TlsAcceptor *acceptor = argument;
    struct pollfd poll_fds[] = {{.fd = acceptor->stop_fd, .events = POLLIN},
                                {.fd = acceptor->listen_fd, .events = POLLIN}};
    while (poll_fds[0].revents == 0) {
        poll(poll_fds, G_N_ELEMENTS(poll_fds),
             acceptor->connections.length > 0 ? REAP_INTERVAL_MS : -1);
        reap_connections(acceptor);
        if (poll_fds[1].revents != 0)
            accept_connection(acceptor);
    }
    g_queue_foreach(&acceptor->connections, cancel_connection, nullptr);
    g_queue_clear_full(&acceptor->connections, connection_free);
    return nullptr;
}

static void acceptor_free(TlsAcceptor *acceptor)
{
    close(acceptor->listen_fd);
    close(acceptor->stop_fd);
    g_free(acceptor);
}

TlsAcceptor *tls_acceptor_open(const char *listen_url, SSL_CTX *tls, ConnectionHandler handler,
                               void *context, GError **error)
{
    g_auto(Address) address = {0};
    int listen_fd =
        address_parse(listen_url, &address, error) ? address_listen(&address, error) : -1;
    if (listen_fd < 0)
        return nullptr;
    TlsAcceptor *acceptor = g_new(TlsAcceptor, 1);
    *acceptor = (TlsAcceptor){tls, handler, context, listen_fd, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    int status = pthread_create(&acceptor->thread, nullptr, run_accept_loop, acceptor);
    if (status == 0)
        return acceptor;
    error_set(error, ERROR_INTERNAL, "cannot start a thread: %s", g_strerror(status));
    acceptor_free(acceptor);
    return nullptr;
}

void tls_acceptor_close(TlsAcceptor *acceptor)
{
    if (acceptor == nullptr)
        return;
    eventfd_write(acceptor->stop_fd, 1);
    pthread_join(acceptor->thread, nullptr);
    acceptor_free(acceptor);
}
