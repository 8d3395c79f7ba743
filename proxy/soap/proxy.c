#include "proxy/soap/proxy.h"

Budget *proxy_new_call_budget(ServerCall *call)
{
    const Proxy *proxy = call->context;
    Budget *budget = server_call_take_ownership(call, runner_new_budget(proxy->runner),
                                                (GDestroyNotify)budget_unref);
    server_call_cancel_on_disconnect(call, budget);
    return budget;
}
