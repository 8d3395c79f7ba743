/*
 * agent/daemon/noisy_service.h: the operations of an agent with differential privacy.
 *
 * Such an agent has its own operation table and opens no upload, stream or summary store, so a
 * release job is the only path from a source to the proxy.
 */
#pragma once

#include "agent/daemon/agent.h"

/* Replaces the operations of `service`, and disables its metrics, which depend on the data. */
void noisy_service_install(Service *service);
