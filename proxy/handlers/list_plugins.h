/* proxy/handlers/list_plugins.h: the ListPlugins operation. */
#pragma once

#include "common/soap/service.h"

bool list_plugins(ServerCall *call, const struct _fm__ListPlugins *request,
                  struct _fm__ListPluginsResponse *response, GError **error);
