/* common/net/connections.h: a server's open connections, by address. Thread-safe. */
#pragma once

#include <arpa/inet.h>

#include "common/net/socket_stream.h"

typedef struct {
    SocketStream *stream;
    /* The peer's address; empty for a connection that this process opened. */
    char address[INET6_ADDRSTRLEN];
    bool is_handshake_done;
    /* The idle deadline on the monotonic clock; zero while a worker is serving the connection. */
    _Atomic int64_t idle_deadline_us;
} Connection;

typedef struct Connections Connections;

[[nodiscard]] Connections *connections_new(void);

/* Closes the remaining connections and frees the set. */
void connections_free(Connections *connections);

/*
 * Adds `connection`, which must come from g_malloc(), and takes ownership of it. Returns the number
 * of open connections from `connection->address`.
 */
unsigned connections_add(Connections *connections, Connection *connection);
void connections_close(Connections *connections, Connection *connection);

/*
 * Counts a request that a trusted proxy forwards as one connection from the client's `address`,
 * until connections_remove_forwarded_client(). Returns the address's new count.
 */
unsigned connections_add_forwarded_client(Connections *connections, const char *address);
void connections_remove_forwarded_client(Connections *connections, const char *address);

unsigned connections_count(Connections *connections);

/*
 * Shuts down the sockets of expired connections, or of all connections if `should_close_unexpired`
 * is set. The worker threads then close those connections.
 */
void connections_shutdown(Connections *connections, bool should_close_unexpired);
