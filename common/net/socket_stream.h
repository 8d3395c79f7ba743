/*
 * common/net/socket_stream.h: one TCP connection, with or without TLS, whose waits can be
 * cancelled.
 *
 * A stream is used by one thread at a time. The stream retains its first error, after which every
 * operation fails.
 */
#pragma once

#include <poll.h>

#include "common/base/budget.h"
#include "common/crypto/tls.h"
#include "common/net/address.h"

/*
 * Checks that a peer that has sent nothing is still alive. Any wait in the probe should be aborted
 * when `awaited_pollfd` becomes ready.
 */
typedef bool (*LivenessProbe)(void *context, const struct pollfd *awaited_pollfd, GError **error);

/* Timeouts and cancellation for waits on the peer. */
typedef struct {
    uint64_t timeout_s;       /* The inactivity timeout in seconds. */
    const char *setting_name; /* The name of the timeout's setting, for error messages. */
    /* An overall deadline for all waits, on the monotonic clock; zero for none. */
    int64_t deadline_us;
    const Budget *budget; /* Optional. The wait is aborted when `budget` is cancelled. */
    /* Optional. The wait is aborted when this descriptor becomes ready. */
    const struct pollfd *interrupt_pollfd;
    /*
     * Optional. Called every `probe_interval_ms` of inactivity; the wait does not time out while
     * the probe succeeds.
     */
    LivenessProbe liveness_probe;
    void *context;
    int probe_interval_ms;
    /*
     * Whether the transfer must sustain a minimum rate while allocations wait for the memory pool.
     * The stream fails once the transfer is `timeout_s` behind that rate. Set for transfers that
     * hold memory until the peer completes them.
     */
    bool requires_min_rate;
} WaitOptions;

/* Fails if the budget is cancelled or the interrupt descriptor is ready. */
bool wait_options_check(const WaitOptions *wait_options, GError **error);

typedef struct {
    int fd;
    WaitOptions wait_options;
    GError *failure;
    /* The TLS connection, exposed for inspecting the peer's certificate; nullptr without TLS. */
    SSL *ssl;
    /* The following fields are private to socket_stream.c. */
    GByteArray *pending_tls_records;
    /* The time in microseconds by which the transfer is behind the minimum rate. */
    int64_t transfer_lag_us;
    bool is_peeking; /* Whether TLS reads return immediately instead of waiting for the socket. */
} SocketStream;

/* Takes ownership of `fd`, a connected non-blocking socket. */
[[nodiscard]] SocketStream *socket_stream_new(int fd);

/* Connects to `address`. Always returns a stream, whose `failure` field is set on error. */
SocketStream *socket_stream_connect(const Address *address, const WaitOptions *wait_options);
void socket_stream_free(SocketStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SocketStream, socket_stream_free)

/*
 * Performs the TLS handshake as a client of `host`, or as the server if `host` is nullptr. The
 * peer's common name must be `peer_name`, which must outlive the stream. If `peer_name` is nullptr,
 * a server's certificate must match `host`.
 */
bool socket_stream_start_tls(SocketStream *stream, SSL_CTX *context, const char *host,
                             const char *peer_name);

/*
 * Enables TCP keepalive probes that are frequent enough for firewalls to keep an idle connection
 * open, and that detect a broken connection within 30 seconds.
 */
void socket_stream_enable_keepalive(SocketStream *stream);

/*
 * Enables keepalive and TCP_USER_TIMEOUT, for a stream whose peer reads all data promptly. A broken
 * connection then fails within a minute even with unacknowledged data, which the kernel would
 * otherwise retransmit for 15 minutes.
 */
void socket_stream_set_user_timeout(SocketStream *stream);

/* Returns an unconnected stream in the failed state. Takes ownership of `failure`. */
SocketStream *socket_stream_new_failed(GError *failure);

/*
 * Reads at least one byte and returns the count, or returns zero on failure. End of stream is a
 * failure.
 */
size_t socket_stream_read(SocketStream *stream, void *bytes, size_t capacity);
bool socket_stream_write(SocketStream *stream, const void *bytes, size_t size);

/* Returns whether TLS has buffered bytes from the socket, which poll() cannot report. */
bool socket_stream_has_buffered_data(const SocketStream *stream);

/* Returns whether an idle `stream` is still open and has no application data to read. */
bool socket_stream_is_idle(SocketStream *stream);

/* Returns whether the peer has closed or reset the connection. */
bool socket_stream_is_disconnected(const SocketStream *stream);

/*
 * Shuts down the write side and briefly discards incoming data, because a TCP reset could discard
 * the last response.
 */
void socket_stream_shutdown_and_drain(SocketStream *stream);

/* Records an error in `stream->failure`, unless an error is already recorded. Returns false. */
bool socket_stream_fail(SocketStream *stream, int code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
