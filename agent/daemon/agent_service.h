/*
 * agent/daemon/agent_service.h: agent startup, and the dispatch table for the operations of
 * site.wsdl.
 */
#pragma once

#include "common/daemon/daemon.h"

extern const Daemon agent_daemon;
