/* proxy/handlers/stream_handlers.h: operation handlers that append to, list and remove streams. */
#pragma once

#include "common/soap/service.h"

bool stream_handlers_append(ServerCall *call, const struct _fm__Append *request,
                            struct _fm__AppendResponse *response, GError **error);
bool stream_handlers_append_packed(ServerCall *call, const struct _fm__AppendPacked *request,
                                   struct _fm__AppendPackedResponse *response, GError **error);
bool stream_handlers_list(ServerCall *call, const struct _fm__ListStreams *request,
                          struct _fm__ListStreamsResponse *response, GError **error);
bool stream_handlers_remove(ServerCall *call, const struct _fm__RemoveStream *request,
                            struct _fm__RemoveStreamResponse *response, GError **error);
