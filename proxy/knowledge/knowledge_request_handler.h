/*
 * proxy/knowledge/knowledge_request_handler.h: executes a caller's request on the proxy's knowledge
 * base.
 */
#pragma once

#include "common/soap/service.h"
#include "proxy/knowledge/index_cache.h"

/* Calls knowledge_service_get_rules() as the user of `call`. */
CachedIndex *knowledge_request_get_rules(ServerCall *call, const char *version_ref, GError **error);

/* Executes `request` as the user of `call`. The reply is valid until the call ends. */
Reply *knowledge_request_execute(ServerCall *call, Request *request, Budget *budget,
                                 GError **error);

/* Handles the ConsultPacked operation. */
bool knowledge_request_handle_packed(ServerCall *call, const struct _fm__ConsultPacked *request,
                                     struct _fm__ConsultPackedResponse *response, GError **error);
