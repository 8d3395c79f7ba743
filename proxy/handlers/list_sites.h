/* proxy/handlers/list_sites.h: the ListSites operation. */
#pragma once

#include "common/soap/service.h"

bool list_sites(ServerCall *call, const struct _fm__ListSites *request,
                struct _fm__ListSitesResponse *response, GError **error);
