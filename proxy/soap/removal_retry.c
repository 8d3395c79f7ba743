#include "proxy/soap/removal_retry.h"

bool removal_retry_run(RetriedHandler handler, const char *dataset, ServerCall *call,
                       const void *request, void *response, GError **error)
{
    const Proxy *proxy = call->context;
    RemovalCheckpoint removal_checkpoint =
        removal_tracker_get_checkpoint(proxy->site_registry->removal_tracker, dataset);
    do {
        memset(response, 0, handler.response_size);
        call->audit_entry.detail = nullptr;
        handler.handle(call, request, response, error);
    } while (
        removal_checkpoint_prepare_retry(&removal_checkpoint, proxy_new_call_budget(call), error));
    return *error == nullptr;
}
