/*
 * common/soap/http_get.h: the responses to HTTP GET, HEAD and OPTIONS requests, which need no
 * authentication.
 */
#pragma once

#include "common/soap/server_state.h"

/* Sends /healthz, /metrics, a WSDL or schema, one of the service's pages, or else HTTP 404. */
void http_get_serve(const ServerState *server_state, const RequestRoute *route, struct soap *soap);

/* Returns the Allow header line that lists the service's HTTP methods. */
const char *http_get_select_allow_header(const ServerState *server_state);
