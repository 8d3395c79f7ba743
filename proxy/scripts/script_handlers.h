/* proxy/scripts/script_handlers.h: operation handlers for scripts (analytic processes). */
#pragma once

#include "common/soap/service.h"

bool script_handlers_deploy(ServerCall *call, const struct _fm__DeployProcess *request,
                            struct _fm__DeployProcessResponse *response, GError **error);
bool script_handlers_set_triggers(ServerCall *call, const struct _fm__SetProcessTriggers *request,
                                  struct _fm__SetProcessTriggersResponse *response, GError **error);
bool script_handlers_get(ServerCall *call, const struct _fm__GetProcess *request,
                         struct _fm__GetProcessResponse *response, GError **error);
bool script_handlers_list(ServerCall *call, const struct _fm__ListProcesses *request,
                          struct _fm__ListProcessesResponse *response, GError **error);
bool script_handlers_remove(ServerCall *call, const struct _fm__RemoveProcess *request,
                            struct _fm__RemoveProcessResponse *response, GError **error);
bool script_handlers_run(ServerCall *call, const struct _fm__RunProcess *request,
                         struct _fm__RunProcessResponse *response, GError **error);
bool script_handlers_get_run(ServerCall *call, const struct _fm__GetProcessRun *request,
                             struct _fm__GetProcessRunResponse *response, GError **error);
bool script_handlers_list_runs(ServerCall *call, const struct _fm__ListProcessRuns *request,
                               struct _fm__ListProcessRunsResponse *response, GError **error);
bool script_handlers_stop(ServerCall *call, const struct _fm__StopProcess *request,
                          struct _fm__StopProcessResponse *response, GError **error);
