/* common/soap/request_dispatcher.h: handles HTTP requests sequentially for one worker thread. */
#pragma once

#include "common/soap/server_state.h"

typedef struct RequestDispatcher RequestDispatcher;

/* Creates a dispatcher for one worker thread. Returns nullptr if out of memory. */
[[nodiscard]] RequestDispatcher *request_dispatcher_new(ServerState *server_state);
void request_dispatcher_free(RequestDispatcher *dispatcher);

/*
 * Serves the incoming request from `address`. Returns whether `stream` can be reused for another
 * request.
 */
bool request_dispatcher_serve(RequestDispatcher *dispatcher, SocketStream *stream,
                              const char *address);
