/* proxy/handlers/job_handlers.h: operation handlers for submitted jobs. */
#pragma once

#include "common/soap/service.h"
#include "common/storage/page_index.h"

/* Builds the page `range` of the result of the caller's job `id`. */
bool job_handlers_get_page(ServerCall *call, const char *id, PageRange range,
                           struct fm__Result **result, GError **error);

bool job_handlers_submit(ServerCall *call, const struct _fm__SubmitJob *request,
                         struct _fm__SubmitJobResponse *response, GError **error);
bool job_handlers_submit_packed(ServerCall *call, const struct _fm__SubmitPacked *request,
                                struct _fm__SubmitPackedResponse *response, GError **error);
bool job_handlers_get(ServerCall *call, const struct _fm__GetJob *request,
                      struct _fm__GetJobResponse *response, GError **error);
bool job_handlers_list(ServerCall *call, const struct _fm__ListJobs *request,
                       struct _fm__ListJobsResponse *response, GError **error);
bool job_handlers_get_result(ServerCall *call, const struct _fm__GetJobResult *request,
                             struct _fm__GetJobResultResponse *response, GError **error);
bool job_handlers_fetch_packed(ServerCall *call, const struct _fm__FetchPacked *request,
                               struct _fm__FetchPackedResponse *response, GError **error);
bool job_handlers_cancel(ServerCall *call, const struct _fm__CancelJob *request,
                         struct _fm__CancelJobResponse *response, GError **error);
bool job_handlers_delete(ServerCall *call, const struct _fm__DeleteJob *request,
                         struct _fm__DeleteJobResponse *response, GError **error);
