/* common/soap/server_state.h: the state that a server shares with its worker threads. */
#pragma once

#include "common/net/connections.h"
#include "common/soap/metrics.h"
#include "common/soap/reverse_proxy.h"

typedef struct {
    const Service *service;
    DisconnectMonitor *disconnect_monitor;
    Connections *connections;
    Metrics *metrics;
    ReverseProxyConfig *reverse_proxy;
    _Atomic uint64_t max_request_bytes, max_connections_per_address;
    /* The number of running calls, which must reach zero before draining completes. */
    _Atomic int n_active_calls;
    _Atomic bool is_draining;
} ServerState;
