/*
 * common/daemon/proxy_bootstrap.h: creates the keys, first administrator and settings of a new
 * proxy.
 */
#pragma once

#include "common/config/config_file.h"

typedef struct {
    const char *listen, *url; /* The listen address and the public URL for clients. */
    const char *sites_listen_url, *sites_url; /* The listen address and the public URL for sites. */
    /* Paths of an organisation's existing CA certificate and key, or nullptr. */
    const char *authority, *authority_key;
    /* The path to which the administrator's client.conf is written. */
    const char *client_config;
} BootstrapOptions;

/*
 * Writes keys into the directory of the empty configuration `proxy_config`, and fills in
 * `proxy_config` without saving it.
 */
bool proxy_bootstrap_create(const BootstrapOptions *options, ConfigFile *proxy_config,
                            GError **error);
