/*
 * agent/enrollment/proxy_dialer.h: connects to the proxy with the site identity in an agent's
 * configuration file. Thread-safe.
 */
#pragma once

#include "common/net/control_protocol.h"
#include "common/soap/server.h"

/* Settings of the [home] section. */
typedef struct {
    char *url, *site;
    uint64_t n_idle_connections;
} ProxyLinkSettings;

extern const Setting proxy_link_settings[];

typedef struct {
    ProxyLinkSettings link_settings;
    ServerSettings server_settings;
    /* Private fields. */
    char *proxy_name;
    SSL_CTX *tls;
} ProxyDialer;

/*
 * Creates a dialer. The proxy must present a certificate for `proxy_name` issued by the CA in the
 * file `authority`.
 */
[[nodiscard]] ProxyDialer *proxy_dialer_new(ConfigFile *file, const char *authority,
                                            const char *proxy_name, GError **error);
void proxy_dialer_free(ProxyDialer *dialer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProxyDialer, proxy_dialer_free)

/*
 * Connects to the proxy. Always returns a stream, whose `failure` is set on error. `budget` is
 * optional; cancelling it aborts blocking I/O.
 */
SocketStream *proxy_dialer_connect(const ProxyDialer *dialer, const Budget *budget);

/*
 * Connects like proxy_dialer_connect(), but to `url` with the TLS context `tls`. `proxy_name` must
 * outlive the returned stream.
 */
SocketStream *proxy_dialer_connect_to_url(const char *url, SSL_CTX *tls, const char *proxy_name,
                                          const Budget *budget);
