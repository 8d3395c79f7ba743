/*
 * proxy/delivery/delivery_service.h: at-least-once delivery of results and watch events to the
 * configured webhooks and database tables. Thread-safe.
 */
#pragma once

#include "proxy/delivery/outbox.h"
#include "proxy/soap/proxy.h"

typedef struct DeliveryService DeliveryService;

/*
 * Reads the [destination] sections of `file`, and opens the outbox in `directory`. The event log of
 * `proxy` must be open. Nothing is sent until delivery_service_start().
 */
[[nodiscard]] DeliveryService *delivery_service_open(const Proxy *proxy, const ConfigFile *file,
                                                     const char *directory, GError **error);
bool delivery_service_start(DeliveryService *service, GError **error);

/* Aborts the running attempts and frees `service`, which may be nullptr. */
void delivery_service_free(DeliveryService *service);

/*
 * Commits `message` to the outbox, and returns its new id, to be freed with g_free(). Fails with
 * ERROR_FORBIDDEN unless the user of `message` is a sender of its destination, and with
 * ERROR_RESULT_LIMIT if the queue of the destination is full.
 */
[[nodiscard]] char *delivery_service_enqueue(DeliveryService *service, Delivery message,
                                             GError **error);

/* Returns the deliveries of `user`, or of all users if `user` is nullptr, oldest first. */
[[nodiscard]] DataTable *delivery_service_list(DeliveryService *service, const char *user,
                                               Budget *budget, GError **error);

/* Cancels and erases the pending deliveries that were derived from `dataset`. */
bool delivery_service_purge_dataset(DeliveryService *service, const char *dataset, GError **error);

/* Deletes the pending and recent deliveries of `user`. */
bool delivery_service_discard_user(DeliveryService *service, const char *user, GError **error);

/* Appends the delivery metrics to `text`, unless no destination is configured. */
void delivery_service_write_metrics(DeliveryService *service, GString *text);
