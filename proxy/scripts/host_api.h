/*
 * proxy/scripts/host_api.h: the services that the proxy provides to a script, with the permissions
 * of its owner.
 */
#pragma once

#include "proxy/scripts/process_run.h"
#include "proxy/scripts/script.h"
#include "proxy/soap/proxy.h"

/*
 * Prefix of a script's name in the event log, which distinguishes a script's alerts from those of a
 * watch.
 */
#define HOST_API_ALERT_PREFIX "process:"

typedef struct {
    const Proxy *proxy;
    Store *store;
    const ProcessRun *run;
    Budget *budget; /* The run's budget, created by the queue. */
    uint64_t max_requests;
    int64_t retry_deadline_us; /* The deadline for retrying requests to an unreachable site. */
    /* The counters below are private to host_api.c. */
    uint64_t n_requests, n_alerts;
} HostApi;

/*
 * Handles one script request. A query is mined in the queue slot that the run already occupies, so
 * the query never waits for a free slot.
 */
bool host_api_handle_request(HostApi *host_api, const ScriptRequest *request, ScriptReply *reply,
                             GError **error);
