/*
 * proxy/sites/tls_acceptor.h: TLS listener for site connections, with one thread per new
 * connection.
 */
#pragma once

#include "common/net/socket_stream.h"

typedef struct TlsAcceptor TlsAcceptor;

/*
 * Handles a TLS stream whose peer is not yet authenticated. Returns `stream` for the acceptor to
 * close, or nullptr after taking ownership of `stream`.
 */
typedef SocketStream *(*ConnectionHandler)(void *context, SocketStream *stream);

/* Starts accepting TLS connections on `listen_url`. `tls` must outlive the acceptor. */
[[nodiscard]] TlsAcceptor *tls_acceptor_open(const char *listen_url, SSL_CTX *tls,
                                             ConnectionHandler handler, void *context,
                                             GError **error);

/* Cancels the running handlers, waits for them and frees `acceptor`. */
void tls_acceptor_close(TlsAcceptor *acceptor);
