#include "proxy/sites/agent_request.h"

enum { PING_INTERVAL_MS = 2000 };

static WaitOptions make_wait_options(const AgentRequest *request)
{
    return (WaitOptions){.timeout_s = request->site_client->timeout_s,
                         .setting_name = "site-timeout",
                         .budget = request->budget};
}

static bool ping_agent(void *context, const struct pollfd *interrupt_fd, GError **error)
{
    const AgentRequest *request = context;
    WaitOptions wait_options = make_wait_options(request);
    wait_options.interrupt_pollfd = interrupt_fd;
    g_autoptr(ClientCall) client_call =
        rpc_client_begin_call(request->site_client->reserved_endpoint, &wait_options, error);
    return CLIENT_CALL_INVOKE(client_call, site__Ping, &(struct _site__Ping){}, error) != nullptr;
}

ClientCall *agent_request_begin(AgentRequest *request, GError **error)
{
    WaitOptions wait_options = make_wait_options(request);
    wait_options.liveness_probe = ping_agent;
    wait_options.context = request;
    wait_options.probe_interval_ms = PING_INTERVAL_MS;
    return rpc_client_begin_call(request->site_client->endpoint, &wait_options, error);
}
