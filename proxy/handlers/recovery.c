#include "proxy/handlers/recovery.h"

#include "common/base/background_thread.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/parallel.h"
#include "common/storage/store_texts.h"
#include "proxy/handlers/purge.h"
#include "proxy/sites/agent_request.h"

constexpr int64_t RETRY_INTERVAL_US = G_USEC_PER_SEC;

struct Recovery {
    const Proxy *proxy;
    BackgroundThread thread;
    _Atomic bool is_finished; /* Whether all sites have been verified. */
};

/* One attempt to verify several sites in parallel. */
typedef struct {
    const Proxy *proxy;
    GStrv sites;
    Budget *budget;
    /*
     * Whether to schedule purges from the inventories. True only for the first attempt after a
     * restore.
     */
    bool should_schedule_purges;
    _Atomic bool has_scheduling_failed;
} SiteVerification;

static GStrv query_names(const Proxy *proxy, const char *sql, GError **error)
{
    g_autoptr(Transaction) transaction =
        store_begin_transaction(proxy->enrollment_service->store, STORE_READ);
    return store_read_strings(transaction, sql, error);
}

/*
 * Schedules a purge of each dataset from which `site` has removed data, according to `inventory`.
 * For an unreachable site, `inventory` is nullptr and all datasets of the site are scheduled.
 */
static bool schedule_purges(const Proxy *proxy, const char *site,
                            const struct _site__GetInventoryResponse *inventory, GError **error)
{
    g_autoptr(Transaction) transaction =
        store_begin_transaction(proxy->enrollment_service->store, STORE_WRITE);
    for (int i = 0; inventory != nullptr && i < inventory->__sizeremovedFrom; i++) {
        if (inventory->removedFrom[i] != nullptr)
            site_store_schedule_purge(transaction, inventory->removedFrom[i]);
    }
    const GPtrArray *datasets = proxy->site_registry->datasets;
    for (guint i = 0; inventory == nullptr && i < datasets->len; i++) {
        const char *dataset = ((const Dataset *)datasets->pdata[i])->name;
        if (site_registry_has_membership(proxy->site_registry, dataset, site))
            site_store_schedule_purge(transaction, dataset);
    }
    store_execute_sql(transaction, "UPDATE unverified_sites SET needs_purge = 0 WHERE site = ?",
                      "t", site);
    return store_commit(transaction, error);
}

static void verify_site(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    SiteVerification *verification = context;
    const Proxy *proxy = verification->proxy;
    const char *site = verification->sites[index];
    g_autoptr(GError) failure = nullptr;
    RemovalCheckpoint removal_checkpoint =
        removal_tracker_get_checkpoint(proxy->site_registry->removal_tracker, nullptr);
    AgentRequest agent_request = {site_registry_find_site(proxy->site_registry, site, &failure),
                                  verification->budget};
    g_autoptr(ClientCall) client_call = agent_request.site_client != nullptr
                                            ? agent_request_begin(&agent_request, &failure)
                                            : nullptr;
    const struct _site__GetInventoryResponse *inventory = CLIENT_CALL_INVOKE(
        client_call, site__GetInventory, &(struct _site__GetInventory){}, &failure);
    if (verification->should_schedule_purges && !schedule_purges(proxy, site, inventory, nullptr)) {
        verification->has_scheduling_failed = true;
        return;
    }
    g_auto(GStrv) datasets = inventory != nullptr
                                 ? soap_types_to_strv(inventory->stored, inventory->__sizestored)
                                 : nullptr;
    g_auto(GStrv) empty_datasets =
        inventory != nullptr ? soap_types_to_strv(inventory->emptied, inventory->__sizeemptied)
                             : nullptr;
    /*
     * Release the connection first: a removal holds the membership lock while it waits for a
     * connection to the site.
     */
    g_clear_pointer(&client_call, client_call_free);
    if (datasets != nullptr &&
        memberships_verify_site(proxy->memberships, agent_request.site_client, datasets,
                                empty_datasets, removal_checkpoint, &failure))
        log_write(LOG_LEVEL_INFO, (LogFields){.site = site},
                  "site %s has reported its datasets after the restore", site);
    else if (verification->should_schedule_purges)
        log_write(
            LOG_LEVEL_WARNING, (LogFields){.site = site},
            "site %s is treated as missing from every dataset until it reports its inventory: %s",
            site, failure->message);
}

static void verify_sites(SiteVerification *verification)
{
    guint site_count = g_strv_length(verification->sites);
    parallel_for(MIN(site_count, PARALLEL_MAX_THREADS), site_count, verify_site, verification);
}

void recovery_retry(Recovery *recovery, Budget *budget)
{
    if (recovery->is_finished)
        return;
    g_auto(GStrv) sites =
        query_names(recovery->proxy, "SELECT site FROM unverified_sites", nullptr);
    if (sites != nullptr && *sites == nullptr)
        recovery->is_finished = true;
    else if (sites != nullptr)
        verify_sites(&(SiteVerification){recovery->proxy, sites, .budget = budget});
}

static void *run_recovery_thread(void *argument)
{
    Recovery *recovery = argument;
    do {
        recovery_retry(recovery,
                       background_thread_set_budget(&recovery->thread,
                                                    runner_new_budget(recovery->proxy->runner)));
    } while (!recovery->is_finished &&
             background_thread_sleep(&recovery->thread, RETRY_INTERVAL_US));
    return nullptr;
}

static bool request_inventories(const Proxy *proxy, GError **error)
{
    g_auto(GStrv) sites =
        query_names(proxy, "SELECT site FROM unverified_sites WHERE needs_purge", error);
    if (sites == nullptr || *sites == nullptr)
        return sites != nullptr;
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    SiteVerification verification = {proxy, sites, budget, .should_schedule_purges = true};
    verify_sites(&verification);
    return !verification.has_scheduling_failed ||
           error_set(error, ERROR_IO,
                     "cannot record the purges required by the restore in " SITE_STORE ".db");
}

static bool run_pending_purges(const Proxy *proxy, GError **error)
{
    g_auto(GStrv) datasets = query_names(proxy, "SELECT dataset FROM pending_purges", error);
    for (GStrv dataset = datasets; dataset != nullptr && *dataset != nullptr; dataset++) {
        if (!purge_dataset(proxy, *dataset, error))
            return false;
        log_warning("purged the restored results of dataset %s, which may contain removed data",
                    *dataset);
    }
    return datasets != nullptr;
}

Recovery *recovery_start(const Proxy *proxy, GError **error)
{
    if (!request_inventories(proxy, error) || !run_pending_purges(proxy, error))
        return nullptr;
    Recovery *recovery = g_new(Recovery, 1);
    *recovery = (Recovery){.proxy = proxy};
    int status = background_thread_start(&recovery->thread, run_recovery_thread, recovery);
    if (status == 0)
        return recovery;
    error_set(error, ERROR_INTERNAL, "cannot start the recovery thread: %s", g_strerror(status));
    recovery_stop(recovery);
    return nullptr;
}

void recovery_stop(Recovery *recovery)
{
    if (recovery != nullptr)
        background_thread_stop(&recovery->thread);
    g_free(recovery);
}
