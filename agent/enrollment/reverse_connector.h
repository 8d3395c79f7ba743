/*
 * agent/enrollment/reverse_connector.h: an agent's persistent outbound connections to its proxy.
 *
 * One thread reports the site's datasets and fetches renewed certificates. If the agent does not
 * listen, additional threads each maintain one idle connection: when a request arrives on it, the
 * thread hands it to the server and opens a new one. All threads retry indefinitely with
 * exponential backoff.
 */
#pragma once

#include "agent/enrollment/proxy_dialer.h"

typedef struct ReverseConnector ReverseConnector;

/* Creates a connector without connecting. The parameters are those of proxy_dialer_new(). */
[[nodiscard]] ReverseConnector *reverse_connector_new(ConfigFile *file, const char *authority,
                                                      const char *proxy_name, GError **error);
void reverse_connector_free(ReverseConnector *connector);

/* Returns the read end of the connection pipe, for Service.reverse_connection_fd. */
int reverse_connector_get_fd(const ReverseConnector *connector);

bool reverse_connector_start(ReverseConnector *connector, GError **error);

/* Reports the datasets in `file` immediately after a reload. The list of streams is unchanged. */
void reverse_connector_update_datasets(ReverseConnector *connector, const ConfigFile *file);
