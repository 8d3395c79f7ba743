/*
 * proxy/handlers/list_cache.h: the ListCache operation, which lists the most frequently requested
 * queries and items.
 */
#pragma once

#include "common/soap/service.h"

bool list_cache(ServerCall *call, const struct _fm__ListCache *request,
                struct _fm__ListCacheResponse *response, GError **error);
