#include "proxy/delivery/delivery_service.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/crypto/secret.h"
#include "common/soap/metrics.h"
#include "common/storage/state_directory.h"
#include "proxy/delivery/delivery_worker.h"

struct DeliveryService {
    const Proxy *proxy;
    Store *outbox;
    GPtrArray *workers; /* Array of DeliveryWorker, one per destination. */
    DeliveryCounters counters;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DeliveryService, delivery_service_free)

static void free_worker(void *pointer)
{
    DeliveryWorker *worker = pointer;
    background_thread_stop(&worker->thread);
    destination_free(worker->destination);
    g_free(worker);
}

static DeliveryWorker *find_worker(const DeliveryService *service, const char *destination_name)
{
    for (guint i = 0; i < service->workers->len; i++) {
        DeliveryWorker *worker = service->workers->pdata[i];
        if (g_str_equal(worker->destination->name, destination_name))
            return worker;
    }
    return nullptr;
}

/* Retains only the cursors of current subscriptions. A new one starts at the end of the log. */
static void update_cursors(const DeliveryService *service, Transaction *transaction)
{
    g_autofree int64_t *cursors = g_new(int64_t, service->workers->len);
    for (guint i = 0; i < service->workers->len; i++) {
        const DeliveryWorker *worker = service->workers->pdata[i];
        cursors[i] = outbox_get_cursor(transaction, worker->destination->name);
    }
    outbox_delete_cursors(transaction);
    int64_t end_cursor = events_get_end_cursor(service->proxy->events);
    for (guint i = 0; i < service->workers->len; i++) {
        const Destination *destination =
            ((DeliveryWorker *)service->workers->pdata[i])->destination;
        if (destination->watches != nullptr && destination->watches[0] != nullptr)
            outbox_set_cursor(transaction, destination->name,
                              cursors[i] < 0 ? end_cursor : MIN(cursors[i], end_cursor));
    }
}

/* Adapts the outbox to the current set of destinations. */
static bool reconcile_outbox(const DeliveryService *service, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(service->outbox, STORE_WRITE);
    g_auto(GStrv) names = outbox_list_destinations(transaction);
    for (GStrv name = names; *name != nullptr; name++) {
        if (find_worker(service, *name) != nullptr)
            continue;
        int cancelled_count = outbox_cancel_deliveries(
            transaction, *name, nullptr, "the destination was removed from the configuration");
        log_warning("cancelled %d pending deliveries to the removed destination %s",
                    cancelled_count, *name);
    }
    update_cursors(service, transaction);
    return store_commit(transaction, error);
}

DeliveryService *delivery_service_open(const Proxy *proxy, const ConfigFile *file,
                                       const char *directory, GError **error)
{
    g_autoptr(DeliveryService) service = g_new0(DeliveryService, 1);
    service->proxy = proxy;
    service->workers = g_ptr_array_new_with_free_func(free_worker);
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (!g_str_equal(section->kind, "destination"))
            continue;
        DeliveryWorker worker = {proxy, .destination = destination_read(section, error),
                                 .counters = &service->counters};
        if (worker.destination == nullptr)
            return nullptr;
        g_ptr_array_add(service->workers, g_memdup2(&worker, sizeof worker));
    }
    /* With --check, the outbox belongs to a running proxy that has a different configuration. */
    bool is_inspector = state_directory_get_role() == STATE_ROLE_INSPECTOR;
    service->outbox = outbox_open(directory, service->workers->len > 0 && !is_inspector, error);
    return service->outbox != nullptr && (is_inspector || reconcile_outbox(service, error))
               ? g_steal_pointer(&service)
               : nullptr;
}

bool delivery_service_start(DeliveryService *service, GError **error)
{
    for (guint i = 0; i < service->workers->len; i++) {
        DeliveryWorker *worker = service->workers->pdata[i];
        worker->outbox = service->outbox;
        if (!delivery_worker_start(worker, error))
            return false;
    }
    return true;
}

void delivery_service_free(DeliveryService *service)
{
    if (service == nullptr)
        return;
    g_ptr_array_unref(service->workers);
    store_free(service->outbox);
    g_free(service);
}

static bool insert_delivery(const DeliveryService *service, const Destination *destination,
                            const Delivery *delivery, GError **error)
{
    /* An unknown name yields the same error, so that users cannot enumerate the destinations. */
    if (destination == nullptr || !destination_has_sender(destination, delivery->user))
        return error_set(error, ERROR_FORBIDDEN,
                         "the proxy's configuration has no [destination %s] that lists user %s as "
                         "a sender; contact the administrator",
                         delivery->destination, delivery->user);
    if (delivery->is_html && destination->url == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "destination %s is a table and cannot receive format html; omit format",
                         destination->name);
    g_autoptr(Transaction) transaction = store_begin_transaction(service->outbox, STORE_WRITE);
    if (!delivery->is_html &&
        store_execute_sql(transaction, "SELECT NOT json_valid(?)", "t", delivery->body) != 0)
        return error_set(error, ERROR_BAD_REQUEST, "the value to deliver is not valid JSON");
    uint64_t queued_bytes = outbox_get_queued_bytes(transaction, destination->name);
    if (queued_bytes + strlen(delivery->body) > destination->max_queued_bytes)
        return error_set(error, ERROR_RESULT_LIMIT,
                         "a delivery of %zu bytes exceeds max-queued of destination %s, which has "
                         "%" PRIu64 " of %" PRIu64 " bytes pending; deliver fewer rows or retry "
                         "later",
                         strlen(delivery->body), destination->name, queued_bytes,
                         destination->max_queued_bytes);
    outbox_insert_delivery(transaction, delivery);
    return store_commit(transaction, error);
}

char *delivery_service_enqueue(DeliveryService *service, Delivery message, GError **error)
{
    g_autofree char *id = secret_generate_token();
    message.id = id;
    DeliveryWorker *worker = find_worker(service, message.destination);
    GError *failure = nullptr;
    bool is_queued = insert_delivery(service, worker != nullptr ? worker->destination : nullptr,
                                     &message, &failure);
    delivery_write_audit_entry(service->proxy->audit, &message, is_queued ? "queued" : "rejected",
                               failure);
    if (!is_queued) {
        g_propagate_error(error, failure);
        return nullptr;
    }
    background_thread_wake(&worker->thread);
    return g_steal_pointer(&id);
}

DataTable *delivery_service_list(DeliveryService *service, const char *user, Budget *budget,
                                 GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(service->outbox, STORE_READ);
    g_autoptr(DataTable) table = outbox_list_deliveries(transaction, user, budget);
    return store_check_status(transaction, error) && budget_check(budget, error)
               ? g_steal_pointer(&table)
               : nullptr;
}

bool delivery_service_purge_dataset(DeliveryService *service, const char *dataset, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(service->outbox, STORE_DELETE);
    int cancelled_count = outbox_cancel_deliveries(transaction, nullptr, dataset,
                                                   "data was removed from the dataset");
    if (!store_commit(transaction, error))
        return false;
    g_clear_pointer(&transaction, store_end_transaction);
    /* The write-ahead log may also contain the bodies of completed deliveries. */
    return (cancelled_count == 0 && service->workers->len == 0) ||
           store_erase_deleted_data(service->outbox, error);
}

bool delivery_service_discard_user(DeliveryService *service, const char *user, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(service->outbox, STORE_DELETE);
    outbox_delete_user_deliveries(transaction, user);
    return store_commit(transaction, error);
}

void delivery_service_write_metrics(DeliveryService *service, GString *text)
{
    if (service->workers->len == 0)
        return;
    g_autoptr(Transaction) transaction = store_begin_transaction(service->outbox, STORE_READ);
    metrics_add(text, "fedmine_deliveries_pending", "Deliveries that await an attempt.",
                (double)outbox_count_pending(transaction));
    metrics_add(text, "fedmine_deliveries_delivered_total", "Deliveries that succeeded.",
                (double)service->counters.delivered_count);
    metrics_add(text, "fedmine_deliveries_failed_total", "Deliveries that failed permanently.",
                (double)service->counters.failed_count);
    metrics_add(text, "fedmine_delivery_retries_total", "Failed attempts that will be retried.",
                (double)service->counters.retry_count);
}
