/* proxy/handlers/page_handler.h: the GetPage operation. */
#pragma once

#include "common/soap/service.h"

/* Returns the page that the request's token names, from memory, a job or a saved version. */
bool page_handler_get_page(ServerCall *call, const struct _fm__GetPage *request,
                           struct _fm__GetPageResponse *response, GError **error);
