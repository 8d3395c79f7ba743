/*
 * common/soap/reverse_proxy.h: the client's address and the service's URL behind a reverse
 * proxy.
 *
 * The values of X-Forwarded-For, -Proto, -Host and -Prefix are used only if the connection's peer
 * matches `trusted-proxy`. The Forwarded header (RFC 7239) is never used for them: a reverse proxy
 * that sets one family of headers relays the other from the client unchecked.
 */
#pragma once

#include <arpa/inet.h>

#include "common/net/address.h"
#include "common/soap/soap_types.h"

/* The parsed `public-url` and `trusted-proxy` settings. Immutable, and therefore thread-safe. */
typedef struct ReverseProxyConfig ReverseProxyConfig;

/*
 * Creates the reverse proxy configuration. `public_url` and `trusted_proxies` (IP addresses or CIDR
 * ranges) are optional and are copied. `listen_address` is borrowed. Fails with ERROR_BAD_CONFIG.
 */
[[nodiscard]] ReverseProxyConfig *reverse_proxy_config_new(const Address *listen_address,
                                                           const char *public_url,
                                                           char *const *trusted_proxies,
                                                           GError **error);
void reverse_proxy_config_free(ReverseProxyConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReverseProxyConfig, reverse_proxy_config_free)

/* Returns whether the numeric IP address `address` matches the `trusted-proxy` setting. */
bool reverse_proxy_is_trusted(const ReverseProxyConfig *config, const char *address);

/*
 * Removes the path of `public-url` from the start of the request target `path`, if `path` has that
 * prefix.
 */
void reverse_proxy_strip_prefix(const ReverseProxyConfig *config, char *path);

/*
 * The route by which one request reached the server. The caller sets `config` and `peer_address`,
 * and zeroes the other members.
 */
typedef struct {
    const ReverseProxyConfig *config;
    const char *peer_address;
    /* The client's address as forwarded by trusted proxies, or "" if no address was forwarded. */
    char client_address[INET6_ADDRSTRLEN];
    /* Whether the request's headers or HTTP version indicate an intermediary, trusted or not. */
    bool is_proxied;
    /*
     * The values of the Host and X-Forwarded-* headers, or nullptr. The gSOAP context owns the
     * strings.
     */
    const char *host, *forwarded_host, *forwarded_proto, *forwarded_prefix;
} RequestRoute;

/* Updates `route` from one HTTP header. Must be called for each header, in the order received. */
void request_route_add_header(RequestRoute *route, struct soap *soap, const char *name,
                              const char *value);

/*
 * Returns the service's URL for the client of `route`, ending in a slash. Without `public-url`, the
 * scheme is http only if the client is known to have used plain HTTP. Free the result with
 * g_free().
 */
[[nodiscard]] char *request_route_get_service_url(const RequestRoute *route);

/* Returns whether `origin`, the value of an Origin header, is an origin of this service. */
bool request_route_matches_origin(const RequestRoute *route, const char *origin);
