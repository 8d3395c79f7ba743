/* agent/daemon/job_handlers.h: handlers for the operations OpenJob, Step and CloseJob. */
#pragma once

#include "common/query/query.h"
#include "common/soap/service.h"

/* Opens and registers the job of `request`. Returns the site's state, or nullptr on failure. */
typedef struct site__State *(*JobOpener)(ServerCall *call, const struct _site__OpenJob *request,
                                         const Query *query, GError **error);

/* Handles OpenJob: decodes and authorizes the query, calls `open_job`, and logs the outcome. */
bool job_handlers_open_with(JobOpener open_job, ServerCall *call,
                            const struct _site__OpenJob *request,
                            struct _site__OpenJobResponse *response, GError **error);

bool job_handlers_open(ServerCall *call, const struct _site__OpenJob *request,
                       struct _site__OpenJobResponse *response, GError **error);
bool job_handlers_run_step(ServerCall *call, const struct _site__Step *request,
                           struct _site__StepResponse *response, GError **error);
bool job_handlers_close(ServerCall *call, const struct _site__CloseJob *request,
                        struct _site__CloseJobResponse *response, GError **error);

/* Handles the operation Ping. */
bool job_handlers_handle_ping(ServerCall *call, const struct _site__Ping *request,
                              struct _site__PingResponse *response, GError **error);
