#include "common/net/address.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/base/error.h"

bool address_parse(const char *url, Address *address, GError **error)
{
    g_autofree char *scheme = nullptr;
    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, &scheme, &address->host, &address->port,
                             nullptr) ||
        (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
        return error_set(error, ERROR_BAD_CONFIG,
                         "\"%s\" is not a URL of the form https://host:port/", url);
    address->uses_tls = strcmp(scheme, "https") == 0;
    if (address->port < 0)
        address->port = address->uses_tls ? 443 : 80;
    return true;
}

void address_clear(Address *address)
{
    g_clear_pointer(&address->host, g_free);
}

static bool is_loopback(const Addresses *entry)
{
    const void *address = entry->ai_addr;
    if (entry->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

Addresses *address_resolve(const Address *address, GError **error)
{
    g_autofree char *port = g_strdup_printf("%d", address->port);
    const Addresses hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    g_autoptr(Addresses) addresses = nullptr;
    int status = getaddrinfo(address->host, port, &hints, &addresses);
    if (status != 0) {
        error_set(error, ERROR_UNREACHABLE, "cannot resolve %s: %s", address->host,
                  gai_strerror(status));
        return nullptr;
    }
    for (const Addresses *entry = addresses; entry != nullptr; entry = entry->ai_next) {
        if (!address->uses_tls && !is_loopback(entry)) {
            error_set(error, ERROR_BAD_CONFIG,
                      "plain HTTP is allowed for loopback only; use https:// with %s",
                      address->host);
            return nullptr;
        }
    }
    return g_steal_pointer(&addresses);
}

int address_listen(Address *address, GError **error)
{
    g_autoptr(Addresses) addresses = address_resolve(address, error);
    if (addresses == nullptr)
        return -1;
    const int option_value = 1;
    /* The port field has the same offset in sockaddr_in and sockaddr_in6. */
    struct sockaddr_in6 bound_address = {0};
    socklen_t size = sizeof bound_address;
    int fd = socket(addresses->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 &&
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &option_value, sizeof option_value) == 0 &&
        bind(fd, addresses->ai_addr, addresses->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, (struct sockaddr *)&bound_address, &size) == 0) {
        address->port = ntohs(bound_address.sin6_port);
        return fd;
    }
    error_set(error, ERROR_IO, "cannot listen on %s port %d: %s", address->host, address->port,
              g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

bool address_reserve_port(Address *address, GError **error)
{
    int listen_fd = address_listen(address, error);
    if (listen_fd < 0)
        return false;
    struct sockaddr_storage bound_address = {0};
    socklen_t size = sizeof bound_address;
    getsockname(listen_fd, (struct sockaddr *)&bound_address, &size);
    int client_fd = socket(bound_address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int accepted_fd = client_fd >= 0 &&
                              connect(client_fd, (struct sockaddr *)&bound_address, size) == 0 &&
                              poll(&(struct pollfd){.fd = listen_fd, .events = POLLIN}, 1, -1) == 1
                          ? accept4(listen_fd, nullptr, nullptr, SOCK_CLOEXEC)
                          : -1;
    if (accepted_fd < 0)
        error_set(error, ERROR_IO, "cannot reserve port %d: %s", address->port, g_strerror(errno));
    /* Close the accepted socket first, because the socket that closes first stays in TIME_WAIT. */
    const int sockets[] = {accepted_fd, client_fd, listen_fd};
    for (size_t i = 0; i < G_N_ELEMENTS(sockets); i++) {
        if (sockets[i] >= 0)
            close(sockets[i]);
    }
    return accepted_fd >= 0;
}
