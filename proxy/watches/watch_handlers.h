/* proxy/watches/watch_handlers.h: operation handlers for watches and their events. */
#pragma once

#include "common/soap/service.h"

bool watch_handlers_add(ServerCall *call, const struct _fm__AddWatch *request,
                        struct _fm__AddWatchResponse *response, GError **error);
bool watch_handlers_list(ServerCall *call, const struct _fm__ListWatches *request,
                         struct _fm__ListWatchesResponse *response, GError **error);
bool watch_handlers_get(ServerCall *call, const struct _fm__GetWatch *request,
                        struct _fm__GetWatchResponse *response, GError **error);
bool watch_handlers_remove(ServerCall *call, const struct _fm__RemoveWatch *request,
                           struct _fm__RemoveWatchResponse *response, GError **error);
bool watch_handlers_poll(ServerCall *call, const struct _fm__PollEvents *request,
                         struct _fm__PollEventsResponse *response, GError **error);
