/* common/remote/remote_knowledge.h: sends requests to a proxy's knowledge base. */
#pragma once

#include "common/knowledge/reply.h"
#include "common/knowledge/request.h"
#include "common/remote/proxy_client.h"

/* Executes `request` at the proxy, and stores the response in the zeroed `reply`. */
bool remote_knowledge_execute(ProxyClient *client, const Request *request, Budget *budget,
                              Reply *reply, GError **error);
