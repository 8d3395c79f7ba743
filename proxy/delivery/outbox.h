/* proxy/delivery/outbox.h: the pending and recent deliveries, stored in deliveries.db. */
#pragma once

#include "common/formats/delivery_columns.h"
#include "common/storage/store.h"

/* One message for one destination. The struct owns its strings only if outbox.c created it. */
typedef struct {
    const char *id; /* A random token, which is identical in all attempts. */
    const char *destination, *user;
    const char *source;  /* The name of the watch, or "process:" and the name of the process. */
    const char *dataset; /* The dataset that `body` was derived from, or nullptr if unknown. */
    const char *body;    /* A JSON value, or an HTML document if `is_html` is set. */
    /* The member of `body` that is the array of rows, or nullptr if `body` itself is the rows. */
    const char *rows_key;
    bool is_html;
    int64_t created_us, attempt_count;
} Delivery;

void delivery_free(Delivery *delivery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Delivery, delivery_free)

/*
 * Opens the outbox in `directory`. If `is_required` is false and the file does not exist, returns
 * a temporary store, so that a proxy without destinations has no such file.
 */
[[nodiscard]] Store *outbox_open(const char *directory, bool is_required, GError **error);

/* Inserts `delivery` as pending. Its `created_us` and `attempt_count` are ignored. */
void outbox_insert_delivery(Transaction *transaction, const Delivery *delivery);

/* Returns the total size in bytes of the pending deliveries of `destination`. */
uint64_t outbox_get_queued_bytes(Transaction *transaction, const char *destination);

uint64_t outbox_count_pending(Transaction *transaction);

/*
 * Returns the oldest pending delivery of `destination` that is due, or nullptr. An attempt that is
 * scheduled more than `max_delay_us` ahead is also due, because the clock has been set back.
 */
[[nodiscard]] Delivery *outbox_find_due_delivery(Transaction *transaction, const char *destination,
                                                 int64_t max_delay_us);

/*
 * Records an attempt of `delivery`, which succeeded if `failure` is nullptr. `next_attempt_us` is
 * the Unix time of the retry, or zero if the delivery has ended, in which case its body is erased.
 */
void outbox_record_attempt(Transaction *transaction, const Delivery *delivery,
                           const GError *failure, int64_t next_attempt_us);

/* Returns the destinations that have pending deliveries. Free the array with g_strfreev(). */
[[nodiscard]] GStrv outbox_list_destinations(Transaction *transaction);

/*
 * Cancels with `reason` the pending deliveries whose destination is `destination` or whose dataset
 * is `dataset`. Either may be nullptr. Returns the number of cancelled deliveries.
 */
int outbox_cancel_deliveries(Transaction *transaction, const char *destination, const char *dataset,
                             const char *reason);

/* Deletes all deliveries of `user`. */
void outbox_delete_user_deliveries(Transaction *transaction, const char *user);

/* Returns the deliveries of `user`, or of all users if `user` is nullptr, oldest first. */
[[nodiscard]] DataTable *outbox_list_deliveries(Transaction *transaction, const char *user,
                                                Budget *budget);

/*
 * Returns the position in the event log up to which the events for `destination` have been queued,
 * or -1 if `destination` has no stored cursor.
 */
int64_t outbox_get_cursor(Transaction *transaction, const char *destination);
void outbox_set_cursor(Transaction *transaction, const char *destination, int64_t cursor);
void outbox_delete_cursors(Transaction *transaction);
