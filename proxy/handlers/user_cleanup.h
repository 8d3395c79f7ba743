/* proxy/handlers/user_cleanup.h: deletes the state that the proxy stores under a user name. */
#pragma once

#include "proxy/soap/proxy.h"

/*
 * Stops and deletes the processes, watches, events and jobs of `user`, so that a later account with
 * the same name does not inherit them. Saved knowledge belongs to its container and is retained.
 * Implements UserCleanupCallback; `context` is the Proxy.
 */
bool user_cleanup_discard(void *context, const char *user, GError **error);
