/* proxy/summaries/summarize.h: the Summarize operation. */
#pragma once

#include "common/soap/service.h"

bool summarize_handle_request(ServerCall *call, const struct _fm__Summarize *request,
                              struct _fm__SummarizeResponse *response, GError **error);
