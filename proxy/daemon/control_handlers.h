/*
 * proxy/daemon/control_handlers.h: handles the control messages of common/net/control_protocol.h.
 */
#pragma once

#include "common/net/socket_stream.h"

/* Handles one control connection. A ConnectionHandler whose `context` is the Proxy. */
SocketStream *control_handlers_dispatch(void *context, SocketStream *connection);
