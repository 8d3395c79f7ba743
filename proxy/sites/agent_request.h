/* proxy/sites/agent_request.h: a call to an agent, with its budget and liveness checks. */
#pragma once

#include "proxy/sites/site_registry.h"

typedef struct {
    const SiteClient *site_client;
    Budget *budget;
} AgentRequest;

/*
 * Starts a call that has no timeout as long as the agent responds to pings. `request` must outlive
 * the call.
 */
ClientCall *agent_request_begin(AgentRequest *request, GError **error);
