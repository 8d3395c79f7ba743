#include "proxy/handlers/purge.h"

#include "proxy/delivery/delivery_service.h"
#include "proxy/watches/watches.h"

bool purge_dataset(const Proxy *proxy, const char *dataset, GError **error)
{
    /* Purge the cache before the queue, or a restarted job could be served a cached result. */
    bool ok = cache_purge(proxy->cache, dataset, error);
    ok = queue_purge(proxy->queue, dataset, ok ? error : nullptr) && ok;
    ok = watches_purge(proxy->watches, dataset, ok ? error : nullptr) && ok;
    ok = delivery_service_purge_dataset(proxy->deliveries, dataset, ok ? error : nullptr) && ok;
    paged_result_store_purge(proxy->paged_results, dataset);
    return site_store_record_purge(proxy->enrollment_service->store, dataset,
                                   ok ? error : nullptr) &&
           ok;
}

bool purge_after_removal(const Proxy *proxy, const char *dataset, const SiteClient *site_client,
                         RemovalKind kind, RemovalFunction remove_data, void *context,
                         GError **error)
{
    removal_tracker_begin(proxy->site_registry->removal_tracker, dataset, kind);
    bool ok = memberships_leave_after_removal(proxy->memberships, dataset, site_client, remove_data,
                                              context, error) &&
              purge_dataset(proxy, dataset, error);
    removal_tracker_end(proxy->site_registry->removal_tracker, dataset, kind);
    return ok;
}
