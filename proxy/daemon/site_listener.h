/*
 * proxy/daemon/site_listener.h: accepts connections from sites and renews the proxy's certificates.
 */
#pragma once

#include "common/config/config_file.h"
#include "proxy/sites/site_registry.h"
#include "proxy/sites/tls_acceptor.h"

typedef struct SiteListener SiteListener;

/* Creates a listener from the settings in `file`. `site_registry` must outlive the listener. */
[[nodiscard]] SiteListener *site_listener_new(ConfigFile *file, const SiteRegistry *site_registry);
void site_listener_free(SiteListener *listener);

/* Starts listening, if the site registry has a listen address. */
bool site_listener_open(SiteListener *listener, ConnectionHandler handler, void *context,
                        GError **error);

/* Renews the certificates that the proxy has issued to itself, if they are near expiry. */
void site_listener_renew_certificates(SiteListener *listener);
