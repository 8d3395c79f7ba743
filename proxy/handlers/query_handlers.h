/* proxy/handlers/query_handlers.h: operation handlers for mining queries. */
#pragma once

#include "common/soap/service.h"
#include "proxy/soap/soap_query.h"

#define DECLARE_QUERY_HANDLER(query_kind, pattern_type, element, ...)                              \
    bool query_handlers_run_##element(ServerCall *call, const struct _fm__##element *request,      \
                                      struct _fm__##element##Response *response, GError **error);
PATTERN_TYPE_LIST(DECLARE_QUERY_HANDLER, )

bool query_handlers_execute_packed(ServerCall *call, const struct _fm__AskPacked *request,
                                   struct _fm__AskPackedResponse *response, GError **error);
bool query_handlers_get_progress(ServerCall *call, const struct _fm__GetProgress *request,
                                 struct _fm__GetProgressResponse *response, GError **error);
