/*
 * proxy/sites/reverse_connection_pool.h: pool of idle connections that a site has opened to the
 * proxy. Thread-safe.
 */
#pragma once

#include "common/net/socket_stream.h"

typedef struct ReverseConnectionPool ReverseConnectionPool;

/*
 * Creates a pool. The site has `timeout_s` seconds to connect initially, and to replace each
 * acquired connection.
 */
[[nodiscard]] ReverseConnectionPool *reverse_connection_pool_new(uint64_t timeout_s);
void reverse_connection_pool_free(ReverseConnectionPool *pool);

/*
 * Takes ownership of `connection`. Reserved connections are pooled separately, so that other calls
 * cannot exhaust them.
 */
void reverse_connection_pool_put(ReverseConnectionPool *pool, bool is_reserved,
                                 SocketStream *connection);

/*
 * Removes a connection from `pool`, waiting if none is idle. The wait is shorter if the site is
 * known to be disconnected. Always returns a stream, which may be in the failed state.
 */
SocketStream *reverse_connection_pool_acquire(ReverseConnectionPool *pool, bool is_reserved,
                                              const WaitOptions *wait_options);

/*
 * Records that the site closed an acquired connection, which indicates that the site may be
 * offline.
 */
void reverse_connection_pool_on_close(ReverseConnectionPool *pool);

bool reverse_connection_pool_has_idle(ReverseConnectionPool *pool);

/* Closes all pooled connections and any that are added later. */
void reverse_connection_pool_close(ReverseConnectionPool *pool);
