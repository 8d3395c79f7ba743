#include "proxy/delivery/delivery_worker.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/crypto/secret.h"
#include "proxy/delivery/table_delivery.h"
#include "proxy/delivery/webhook.h"
#include "proxy/watches/event_json.h"

enum { POLL_INTERVAL_US = 500000, MAX_RETRY_DELAY_S = 3600, EVENTS_PER_BATCH = 1000 };

/* The delay after a failure of the outbox, which limits duplicate requests and log messages. */
enum { STORE_RETRY_DELAY_US = 30 * G_USEC_PER_SEC };

typedef struct {
    const DeliveryWorker *worker;
    Transaction *transaction;
} EventBatch;

void delivery_write_audit_entry(Audit *audit, const Delivery *delivery, const char *step,
                                const GError *failure)
{
    g_autofree char *detail =
        g_strdup_printf("%s to %.200s: %s", delivery->source, delivery->destination, step);
    g_autofree char *valid_detail = g_utf8_make_valid(detail, -1);
    audit_write(
        audit, &(AuditEntry){.user = delivery->user,
                             .action = "deliver",
                             .subject = delivery->dataset,
                             .detail = valid_detail,
                             .job = delivery->id,
                             .failure = failure,
                             .bytes = g_str_equal(step, "delivered") ? strlen(delivery->body) : 0});
}

static void queue_event(void *context, const Event *event)
{
    const EventBatch *batch = context;
    const Destination *destination = batch->worker->destination;
    if (!destination_matches_event(destination, event))
        return;
    g_autofree char *id = secret_generate_token();
    g_autoptr(GString) body = g_string_new(nullptr);
    g_string_printf(body, "{\"cursor\": %" PRId64, event->cursor);
    event_json_append_members(body, event);
    g_string_append_c(body, '}');
    outbox_insert_delivery(batch->transaction,
                           &(Delivery){id, destination->name, event->user, event->source,
                                       event->dataset, body->str,
                                       .rows_key = event->n_changes > 0 ? "patterns" : nullptr});
}

/*
 * Queues the new events of the subscribed watches, in the transaction that advances the cursor.
 * While the queue is full, the events remain in the event log.
 */
static bool queue_watch_events(const DeliveryWorker *worker, Budget *budget, GError **error)
{
    const Destination *destination = worker->destination;
    if (destination->watches == nullptr || destination->watches[0] == nullptr)
        return true;
    g_autoptr(Transaction) transaction = store_begin_transaction(worker->outbox, STORE_WRITE);
    int64_t end_cursor = events_get_end_cursor(worker->proxy->events);
    EventReadRequest request = {.cursor = outbox_get_cursor(transaction, destination->name),
                                .max_count = EVENTS_PER_BATCH,
                                .budget = budget,
                                .visit = queue_event,
                                .context = &(EventBatch){worker, transaction}};
    if (request.cursor == end_cursor ||
        outbox_get_queued_bytes(transaction, destination->name) >= destination->max_queued_bytes)
        return store_check_status(transaction, error);
    g_autoptr(GError) failure = nullptr;
    if (!events_read(worker->proxy->events, &request, &failure)) {
        if (!g_error_matches(failure, FEDMINE_ERROR, ERROR_NOT_FOUND)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        log_error("destination %s: watch events may have been skipped: %s", destination->name,
                  failure->message);
        request.cursor = request.cursor > end_cursor ? end_cursor : 0;
    }
    outbox_set_cursor(transaction, destination->name, request.cursor);
    return store_commit(transaction, error);
}

/* Checks the current permissions, which may have been revoked since `delivery` was queued. */
static bool check_permissions(const DeliveryWorker *worker, const Delivery *delivery,
                              GError **error)
{
    Accounts *accounts = worker->proxy->accounts;
    if (!accounts_has_user(accounts, delivery->user) ||
        !(destination_has_sender(worker->destination, delivery->user) ||
          destination_has_watch(worker->destination, delivery->user, delivery->source)))
        return error_set(error, ERROR_FORBIDDEN,
                         "user %s is no longer permitted to deliver to destination %s",
                         delivery->user, delivery->destination);
    return delivery->dataset != nullptr
               ? accounts_check_dataset(accounts, delivery->user, PERMISSION_READ,
                                        delivery->dataset, error)
               : accounts_check_any_target(accounts, delivery->user, PERMISSION_READ, error);
}

/* Returns the Unix time in microseconds of the retry after `failure`, or zero for no retry. */
static int64_t schedule_retry(const Destination *destination, const Delivery *delivery,
                              const GError *failure)
{
    if (failure == nullptr || g_error_matches(failure, FEDMINE_ERROR, ERROR_BAD_DATA) ||
        g_error_matches(failure, FEDMINE_ERROR, ERROR_FORBIDDEN) ||
        (uint64_t)delivery->attempt_count + 1 >= destination->max_attempts)
        return 0;
    uint64_t delay_s = MIN(destination->retry_delay_s, MAX_RETRY_DELAY_S)
                       << MIN(delivery->attempt_count, 32);
    return g_get_real_time() + (int64_t)MIN(delay_s, MAX_RETRY_DELAY_S) * G_USEC_PER_SEC;
}

static void report_attempt(const DeliveryWorker *worker, const Delivery *delivery,
                           const GError *failure, bool has_retry)
{
    const char *outcome = failure == nullptr ? "delivered" : has_retry ? "retrying" : "failed";
    delivery_write_audit_entry(worker->proxy->audit, delivery, outcome, failure);
    if (failure == nullptr) {
        worker->counters->delivered_count++;
        return;
    }
    atomic_fetch_add(has_retry ? &worker->counters->retry_count : &worker->counters->failed_count,
                     1);
    log_write(has_retry ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR, (LogFields){.user = delivery->user},
              "delivery %s to %s: %s after attempt %" PRId64 ": %s", delivery->id,
              delivery->destination, outcome, delivery->attempt_count + 1, failure->message);
}

static Delivery *load_due_delivery(const DeliveryWorker *worker, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(worker->outbox, STORE_READ);
    g_autoptr(Delivery) delivery = outbox_find_due_delivery(
        transaction, worker->destination->name, (int64_t)MAX_RETRY_DELAY_S * G_USEC_PER_SEC);
    return store_check_status(transaction, error) ? g_steal_pointer(&delivery) : nullptr;
}

/* Attempts `delivery` and records the outcome. Fails only if the outbox cannot be written. */
static bool attempt_delivery(DeliveryWorker *worker, const Delivery *delivery, Budget *budget,
                             GError **error)
{
    const Destination *destination = worker->destination;
    g_autoptr(GError) failure = nullptr;
    int64_t start_us = g_get_monotonic_time();
    bool is_delivered = check_permissions(worker, delivery, &failure) &&
                        (destination->url != nullptr ? webhook_send : table_delivery_send)(
                            destination, delivery, budget, &failure);
    /* An attempt that the proxy's shutdown interrupts does not count towards max-attempts. */
    if (!is_delivered && !background_thread_sleep(&worker->thread, 0))
        return true;
    if (!is_delivered &&
        (uint64_t)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC >= destination->timeout_s) {
        g_clear_error(&failure);
        error_set(&failure, ERROR_IO, "the attempt timed out after %" PRIu64 " s (timeout-seconds)",
                  destination->timeout_s);
    }
    int64_t next_attempt_us = schedule_retry(destination, delivery, failure);
    report_attempt(worker, delivery, failure, next_attempt_us != 0);
    g_autoptr(Transaction) transaction = store_begin_transaction(worker->outbox, STORE_WRITE);
    outbox_record_attempt(transaction, delivery, failure, next_attempt_us);
    return store_commit(transaction, error);
}

static void *run_worker_thread(void *argument)
{
    DeliveryWorker *worker = argument;
    for (int64_t delay_us = 0; background_thread_sleep(&worker->thread, delay_us);) {
        background_thread_consume_wakeup(&worker->thread);
        Budget *budget =
            background_thread_set_budget(&worker->thread, runner_new_budget(worker->proxy->runner));
        g_autoptr(GError) failure = nullptr;
        g_autoptr(Delivery) delivery = queue_watch_events(worker, budget, &failure)
                                           ? load_due_delivery(worker, &failure)
                                           : nullptr;
        if (delivery != nullptr)
            attempt_delivery(worker, delivery, budget, &failure);
        delay_us = failure != nullptr    ? STORE_RETRY_DELAY_US
                   : delivery != nullptr ? 0
                                         : POLL_INTERVAL_US;
        if (failure != nullptr && !g_error_matches(failure, FEDMINE_ERROR, ERROR_CANCELLED))
            log_error("destination %s: %s", worker->destination->name, failure->message);
    }
    return nullptr;
}

bool delivery_worker_start(DeliveryWorker *worker, GError **error)
{
    return background_thread_start(&worker->thread, run_worker_thread, worker) == 0 ||
           error_set(error, ERROR_INTERNAL, "cannot start a thread for destination %s",
                     worker->destination->name);
}
