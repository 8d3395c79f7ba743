/*
 * agent/daemon/ingest_server.h: an endpoint at which the site's own senders append events directly,
 * bypassing the proxy.
 */
#pragma once

#include "agent/daemon/stream_handlers.h"

typedef struct IngestServer IngestServer;

/*
 * Creates the server, which is disabled unless the collector has a listen address. `collector` and
 * `audit` must outlive it.
 */
[[nodiscard]] IngestServer *ingest_server_new(ConfigFile *file, Collector *collector, Audit *audit,
                                              GError **error);
bool ingest_server_open(IngestServer *server, GError **error);
void ingest_server_free(IngestServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IngestServer, ingest_server_free)
