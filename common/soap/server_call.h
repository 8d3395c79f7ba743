/*
 * common/soap/server_call.h: the lifecycle of a ServerCall, for the request dispatcher. Handlers
 * need only service.h.
 */
#pragma once

#include "common/soap/service.h"

/* Initializes `call`, with `owner` as its channel's owner. Returns false if out of memory. */
bool server_call_init(ServerCall *call, void *owner, void *context,
                      DisconnectMonitor *disconnect_monitor);
void server_call_clear(ServerCall *call);

/*
 * Called before and after each request. server_call_end() releases the objects that the handler
 * passed to server_call_take_ownership().
 */
void server_call_begin(ServerCall *call, SocketStream *stream, const char *address);
void server_call_end(ServerCall *call);

/*
 * Sets WaitOptions.requires_min_rate for the remainder of `call`, if the caller is a user. Calls
 * between daemons are exempt, because closing a slow site connection would fail the job that uses
 * the connection.
 */
void server_call_require_min_rate(ServerCall *call);
