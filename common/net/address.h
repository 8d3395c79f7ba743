/* common/net/address.h: a daemon's network address: parsing, resolving and listening. */
#pragma once

#include <glib.h>
#include <netdb.h>

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

typedef struct {
    bool uses_tls;
    char *host;
    int port;
} Address;

/* Parses "https://host:port/" or "http://...". Fails with ERROR_BAD_CONFIG. */
bool address_parse(const char *url, Address *address, GError **error);
void address_clear(Address *address);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Address, address_clear)

/* Resolves the host name. Without TLS, a non-loopback address fails with ERROR_BAD_CONFIG. */
Addresses *address_resolve(const Address *address, GError **error);

/*
 * Returns a non-blocking listening socket, or -1 on failure. If `address->port` is 0, stores the
 * port that the kernel chose in `address->port`.
 */
int address_listen(Address *address, GError **error);

/*
 * Sets `address->port` to a free port, and leaves the port in TIME_WAIT. For a minute the kernel
 * does not assign the port as an ephemeral port, but address_listen() can bind it explicitly.
 */
bool address_reserve_port(Address *address, GError **error);
