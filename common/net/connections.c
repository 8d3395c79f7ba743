#include "common/net/connections.h"

#include <pthread.h>

#include "common/base/scoped_lock.h"

struct Connections {
    pthread_mutex_t lock;
    GHashTable *open_connections;
    GHashTable *counts_by_address; /* Maps each address to its number of open connections. */
};

static void connection_free(void *connection)
{
    socket_stream_free(((Connection *)connection)->stream);
    g_free(connection);
}

Connections *connections_new(void)
{
    Connections *connections = g_new(Connections, 1);
    *connections = (Connections){PTHREAD_MUTEX_INITIALIZER,
                                 g_hash_table_new_full(nullptr, nullptr, connection_free, nullptr),
                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return connections;
}

void connections_free(Connections *connections)
{
    g_hash_table_unref(connections->open_connections);
    g_hash_table_unref(connections->counts_by_address);
    g_free(connections);
}

/*
 * Increments and returns the connection count of `address`. The caller must hold
 * `connections->lock`.
 */
static unsigned increment_address_count(Connections *connections, const char *address)
{
    unsigned *count = g_hash_table_lookup(connections->counts_by_address, address);
    if (count == nullptr)
        g_hash_table_insert(connections->counts_by_address, g_strdup(address),
                            count = g_new0(unsigned, 1));
    return ++*count;
}

/* Decrements the connection count of `address`. The caller must hold `connections->lock`. */
static void decrement_address_count(Connections *connections, const char *address)
{
    unsigned *count = g_hash_table_lookup(connections->counts_by_address, address);
    if (--*count == 0)
        g_hash_table_remove(connections->counts_by_address, address);
}

unsigned connections_add_forwarded_client(Connections *connections, const char *address)
{
    MUTEX_LOCK_SCOPED(&connections->lock);
    return increment_address_count(connections, address);
}

void connections_remove_forwarded_client(Connections *connections, const char *address)
{
    MUTEX_LOCK_SCOPED(&connections->lock);
    decrement_address_count(connections, address);
}

unsigned connections_add(Connections *connections, Connection *connection)
{
    MUTEX_LOCK_SCOPED(&connections->lock);
    g_hash_table_add(connections->open_connections, connection);
    return increment_address_count(connections, connection->address);
}

void connections_close(Connections *connections, Connection *connection)
{
    pthread_mutex_lock(&connections->lock);
    decrement_address_count(connections, connection->address);
    g_hash_table_steal(connections->open_connections, connection);
    pthread_mutex_unlock(&connections->lock);
    connection_free(connection);
}

unsigned connections_count(Connections *connections)
{
    MUTEX_LOCK_SCOPED(&connections->lock);
    return g_hash_table_size(connections->open_connections);
}

void connections_shutdown(Connections *connections, bool should_close_unexpired)
{
    int64_t now_us = g_get_monotonic_time();
    GHashTableIter iterator;
    void *key = nullptr;
    MUTEX_LOCK_SCOPED(&connections->lock);
    g_hash_table_iter_init(&iterator, connections->open_connections);
    while (g_hash_table_iter_next(&iterator, &key, nullptr)) {
        const Connection *connection = key;
        int64_t idle_deadline_us = connection->idle_deadline_us;
        if (should_close_unexpired || (idle_deadline_us != 0 && idle_deadline_us < now_us))
            shutdown(connection->stream->fd, SHUT_RDWR);
    }
}
