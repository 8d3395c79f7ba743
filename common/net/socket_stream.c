#include "common/net/socket_stream.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <pthread.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory_pool.h"

enum { STOP_LATENCY_MS = 50, LINGER_TIMEOUT_S = 2, WRITE_BUFFER_BYTES = 64 << 10 };

constexpr int64_t MIN_RATE_KIB_PER_S = 256;

bool socket_stream_fail(SocketStream *stream, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (stream->failure == nullptr)
        stream->failure = g_error_new_valist(FEDMINE_ERROR, code, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_socket_ready(const SocketStream *stream, short events, int timeout_ms)
{
    struct pollfd poll_fd = {.fd = stream->fd, .events = events};
    return poll(&poll_fd, 1, timeout_ms) > 0;
}

bool wait_options_check(const WaitOptions *wait_options, GError **error)
{
    if (wait_options->budget != nullptr && !budget_check(wait_options->budget, error))
        return false;
    struct pollfd interrupt_pollfd = wait_options->interrupt_pollfd != nullptr
                                         ? *wait_options->interrupt_pollfd
                                         : (struct pollfd){.fd = -1};
    return interrupt_pollfd.fd < 0 || poll(&interrupt_pollfd, 1, 0) <= 0 ||
           error_set(error, ERROR_CANCELLED,
                     "the wait was interrupted because the interrupt descriptor became ready");
}

/*
 * Runs the liveness probe. A probe failure is ignored if the socket is ready, because the peer may
 * have responded and then exited.
 */
static bool probe_peer(SocketStream *stream, short events)
{
    g_autoptr(GError) failure = nullptr;
    struct pollfd awaited_pollfd = {.fd = stream->fd, .events = events};
    if (!stream->wait_options.liveness_probe(stream->wait_options.context, &awaited_pollfd,
                                             &failure) &&
        !is_socket_ready(stream, events, 0))
        stream->failure = g_steal_pointer(&failure);
    return stream->failure == nullptr;
}

/*
 * Adds the time since `start_us` to `stream->transfer_lag_us`, and sets `stream->failure` if the
 * lag reaches the timeout. Applies only while allocations wait for the memory pool.
 */
static bool check_min_rate(SocketStream *stream, int64_t start_us)
{
    if (!stream->wait_options.requires_min_rate || !memory_pool_has_waiters())
        return true;
    stream->transfer_lag_us += g_get_monotonic_time() - start_us;
    return (uint64_t)stream->transfer_lag_us / G_USEC_PER_SEC < stream->wait_options.timeout_s ||
           socket_stream_fail(stream, ERROR_UNREACHABLE,
                              "the transfer lagged %" PRIu64 " s (%s) behind %" PRId64
                              " KiB/s while other requests waited for memory",
                              stream->wait_options.timeout_s, stream->wait_options.setting_name,
                              MIN_RATE_KIB_PER_S);
}

/*
 * Reduces `stream->transfer_lag_us` by the transfer time of `transferred_bytes` at the minimum
 * rate. The lag is never negative, so an initially fast transfer cannot offset a later stall.
 */
static void update_transfer_lag(SocketStream *stream, size_t transferred_bytes)
{
    int64_t credit_us = (int64_t)transferred_bytes * G_USEC_PER_SEC / (MIN_RATE_KIB_PER_S << 10);
    stream->transfer_lag_us -= MIN(stream->transfer_lag_us, credit_us);
}

static bool wait_until_ready(SocketStream *stream, short events)
{
    const WaitOptions *wait_options = &stream->wait_options;
    int64_t idle_limit_us = wait_options->liveness_probe != nullptr
                                ? wait_options->probe_interval_ms * INT64_C(1000)
                                : (int64_t)wait_options->timeout_s * G_USEC_PER_SEC;
    int64_t wait_deadline_us = g_get_monotonic_time() + idle_limit_us;
    if (wait_options->deadline_us != 0)
        wait_deadline_us = MIN(wait_deadline_us, wait_options->deadline_us);
    while (wait_options_check(wait_options, &stream->failure)) {
        int64_t start_us = g_get_monotonic_time();
        int64_t remaining_ms = (wait_deadline_us - start_us + 999) / 1000;
        int poll_timeout_ms = wait_options->budget != nullptr ||
                                      wait_options->interrupt_pollfd != nullptr ||
                                      wait_options->requires_min_rate
                                  ? STOP_LATENCY_MS
                                  : INT_MAX;
        bool has_event =
            is_socket_ready(stream, events, (int)CLAMP(remaining_ms, 0, poll_timeout_ms));
        if (!check_min_rate(stream, start_us))
            return false;
        if (has_event)
            return true;
        if (remaining_ms > 0)
            continue;
        if (wait_options->liveness_probe == nullptr)
            return socket_stream_fail(stream, ERROR_UNREACHABLE,
                                      "no response within %" PRIu64 " s (%s)",
                                      wait_options->timeout_s, wait_options->setting_name);
        if (!probe_peer(stream, events))
            return false;
        wait_deadline_us = g_get_monotonic_time() + idle_limit_us;
    }
    return false;
}

/*
 * Handles `errno` after a failed system call: waits for `events` on EAGAIN or EINTR. Returns
 * whether to retry.
 */
static bool handle_io_error(SocketStream *stream, short events)
{
    if (errno == EAGAIN || errno == EINTR)
        return wait_until_ready(stream, events);
    return socket_stream_fail(stream, ERROR_UNREACHABLE, "%s", g_strerror(errno));
}

static size_t read_socket(SocketStream *stream, void *bytes, size_t capacity)
{
    while (stream->failure == nullptr) {
        ssize_t size = recv(stream->fd, bytes, capacity, 0);
        if (size > 0) {
            update_transfer_lag(stream, (size_t)size);
            return (size_t)size;
        }
        if (size == 0)
            socket_stream_fail(stream, ERROR_UNREACHABLE, "the connection was closed");
        else
            handle_io_error(stream, POLLIN);
    }
    return 0;
}

static bool write_socket(SocketStream *stream, const uint8_t *bytes, size_t size)
{
    for (size_t offset = 0; offset < size && stream->failure == nullptr;) {
        ssize_t n_sent = send(stream->fd, bytes + offset, size - offset, MSG_NOSIGNAL);
        if (n_sent >= 0) {
            update_transfer_lag(stream, (size_t)n_sent);
            offset += (size_t)n_sent;
        } else {
            handle_io_error(stream, POLLOUT);
        }
    }
    return stream->failure == nullptr;
}

/*
 * Writes the buffered TLS records. Buffering sends several records with one system call and one
 * wakeup of the peer.
 */
static bool flush_tls_records(SocketStream *stream)
{
    bool ok =
        write_socket(stream, stream->pending_tls_records->data, stream->pending_tls_records->len);
    g_byte_array_set_size(stream->pending_tls_records, 0);
    return ok;
}

static int handle_bio_write(BIO *bio, const char *bytes, int size)
{
    SocketStream *stream = BIO_get_data(bio);
    if (stream->pending_tls_records->len + (size_t)size >= WRITE_BUFFER_BYTES &&
        !flush_tls_records(stream))
        return -1;
    g_byte_array_append(stream->pending_tls_records, (const guint8 *)bytes, (guint)size);
    return size;
}

static int handle_bio_read(BIO *bio, char *bytes, int capacity)
{
    SocketStream *stream = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    if (stream->is_peeking && !is_socket_ready(stream, POLLIN, 0)) {
        BIO_set_retry_read(bio);
        return -1;
    }
    return (int)read_socket(stream, bytes, (size_t)capacity);
}

static long handle_bio_control(BIO *bio, int command, [[maybe_unused]] long number,
                               [[maybe_unused]] void *pointer)
{
    return command == BIO_CTRL_FLUSH && flush_tls_records(BIO_get_data(bio));
}

static BIO_METHOD *bio_method;

static void create_bio_method(void)
{
    bio_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "link");
    BIO_meth_set_write(bio_method, handle_bio_write);
    BIO_meth_set_read(bio_method, handle_bio_read);
    BIO_meth_set_ctrl(bio_method, handle_bio_control);
}

static bool set_tls_error(SocketStream *stream)
{
    g_autofree char *reason = tls_format_error(stream->ssl);
    return socket_stream_fail(stream, ERROR_UNREACHABLE, "%s", reason);
}

bool socket_stream_start_tls(SocketStream *stream, SSL_CTX *context, const char *host,
                             const char *peer_name)
{
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, create_bio_method);
    stream->pending_tls_records = g_byte_array_new();
    stream->ssl = SSL_new(context);
    BIO *bio = stream->ssl != nullptr ? BIO_new(bio_method) : nullptr;
    if (bio == nullptr)
        return set_tls_error(stream);
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(stream->ssl, bio, bio);
    tls_set_expected_name(stream->ssl, peer_name);
    if (host != nullptr && !g_hostname_is_ip_address(host))
        SSL_set_tlsext_host_name(stream->ssl, host);
    if (host != nullptr && peer_name == nullptr && !SSL_set1_host(stream->ssl, host))
        return set_tls_error(stream);
    return (host != nullptr ? SSL_connect(stream->ssl) : SSL_accept(stream->ssl)) == 1 ||
           set_tls_error(stream);
}

SocketStream *socket_stream_new(int fd)
{
    const int enabled = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &enabled, sizeof enabled);
    SocketStream *stream = g_new0(SocketStream, 1);
    stream->fd = fd;
    return stream;
}

SocketStream *socket_stream_new_failed(GError *failure)
{
    SocketStream *stream = g_new(SocketStream, 1);
    *stream = (SocketStream){.fd = -1, .failure = failure};
    return stream;
}

void socket_stream_enable_keepalive(SocketStream *stream)
{
    const int idle_s = 15, interval_s = 5, n_probes = 3;
    setsockopt(stream->fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_s, sizeof idle_s);
    setsockopt(stream->fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval_s, sizeof interval_s);
    setsockopt(stream->fd, IPPROTO_TCP, TCP_KEEPCNT, &n_probes, sizeof n_probes);
}

void socket_stream_set_user_timeout(SocketStream *stream)
{
    const unsigned timeout_ms = 60000;
    socket_stream_enable_keepalive(stream);
    setsockopt(stream->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms);
}

static SocketStream *connect_to_address(const Addresses *entry, const WaitOptions *wait_options)
{
    int fd = socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int status = fd >= 0 && connect(fd, entry->ai_addr, entry->ai_addrlen) == 0 ? 0 : errno;
    socklen_t size = sizeof status;
    SocketStream *stream = socket_stream_new(fd);
    stream->wait_options = *wait_options;
    if (status == EINPROGRESS && wait_until_ready(stream, POLLOUT))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &status, &size);
    if (status != 0)
        socket_stream_fail(
            stream, ERROR_UNREACHABLE, "%s%s", g_strerror(status),
            status == ECONNREFUSED ? "; check that the daemon is running at that address" : "");
    return stream;
}

SocketStream *socket_stream_connect(const Address *address, const WaitOptions *wait_options)
{
    SocketStream *stream = socket_stream_new_failed(nullptr);
    g_autoptr(Addresses) addresses = address_resolve(address, &stream->failure);
    for (const Addresses *entry = addresses; entry != nullptr; entry = entry->ai_next) {
        socket_stream_free(stream);
        stream = connect_to_address(entry, wait_options);
        if (stream->failure == nullptr)
            break;
    }
    return stream;
}

void socket_stream_free(SocketStream *stream)
{
    if (stream == nullptr)
        return;
    SSL_free(stream->ssl);
    if (stream->pending_tls_records != nullptr)
        g_byte_array_unref(stream->pending_tls_records);
    if (stream->fd >= 0)
        close(stream->fd);
    g_clear_error(&stream->failure);
    g_free(stream);
}

static bool fail_tls_read(SocketStream *stream)
{
    if (SSL_get_shutdown(stream->ssl) != 0 && ERR_peek_error() == 0)
        return socket_stream_fail(stream, ERROR_UNREACHABLE, "the connection was closed");
    return set_tls_error(stream);
}

size_t socket_stream_read(SocketStream *stream, void *bytes, size_t capacity)
{
    size_t size = 0;
    if (stream->ssl == nullptr)
        return read_socket(stream, bytes, capacity);
    if (stream->failure != nullptr || SSL_read_ex(stream->ssl, bytes, capacity, &size) == 1)
        return size;
    return fail_tls_read(stream);
}

bool socket_stream_write(SocketStream *stream, const void *bytes, size_t size)
{
    size_t n_written = 0;
    if (stream->ssl == nullptr || stream->failure != nullptr || size == 0)
        return write_socket(stream, bytes, size);
    return SSL_write_ex(stream->ssl, bytes, size, &n_written) == 1 ? flush_tls_records(stream)
                                                                   : set_tls_error(stream);
}

bool socket_stream_has_buffered_data(const SocketStream *stream)
{
    return stream->ssl != nullptr && SSL_has_pending(stream->ssl);
}

/*
 * Returns whether the readable bytes contain no application data. A TLS 1.3 server sends session
 * tickets after the handshake, which make the socket readable.
 */
static bool has_only_tls_control_records(SocketStream *stream)
{
    char byte = 0;
    stream->is_peeking = true;
    int result = SSL_peek(stream->ssl, &byte, 1);
    stream->is_peeking = false;
    if (result > 0)
        return false;
    if (BIO_should_read(SSL_get_rbio(stream->ssl)))
        return true;
    return fail_tls_read(stream);
}

bool socket_stream_is_idle(SocketStream *stream)
{
    if (stream->failure != nullptr)
        return false;
    return (!socket_stream_has_buffered_data(stream) && !is_socket_ready(stream, POLLIN, 0)) ||
           (stream->ssl != nullptr && has_only_tls_control_records(stream));
}

bool socket_stream_is_disconnected(const SocketStream *stream)
{
    return is_socket_ready(stream, POLLRDHUP, 0);
}

void socket_stream_shutdown_and_drain(SocketStream *stream)
{
    char discard_buffer[1 << 14];
    if (stream->ssl != nullptr && stream->failure == nullptr)
        SSL_shutdown(stream->ssl);
    ERR_clear_error();
    shutdown(stream->fd, SHUT_WR);
    g_clear_error(&stream->failure);
    int64_t deadline_us = g_get_monotonic_time() + LINGER_TIMEOUT_S * (int64_t)G_USEC_PER_SEC;
    stream->wait_options = (WaitOptions){
        .timeout_s = LINGER_TIMEOUT_S, .setting_name = "", .deadline_us = deadline_us};
    while (read_socket(stream, discard_buffer, sizeof discard_buffer) > 0 &&
           g_get_monotonic_time() < deadline_us)
        continue;
}
