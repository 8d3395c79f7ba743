/*
 * proxy/delivery/delivery_worker.h: the thread that sends and retries the deliveries of one
 * destination, so that an unavailable destination does not delay the others.
 */
#pragma once

#include <stdatomic.h>

#include "common/base/background_thread.h"
#include "proxy/delivery/destination.h"
#include "proxy/delivery/outbox.h"
#include "proxy/soap/proxy.h"

typedef struct {
    _Atomic uint64_t delivered_count, retry_count, failed_count;
} DeliveryCounters;

typedef struct {
    const Proxy *proxy;
    Store *outbox;
    Destination *destination;
    DeliveryCounters *counters;
    BackgroundThread thread;
} DeliveryWorker;

/* Starts the thread of `worker`. The caller stops it with background_thread_stop(). */
bool delivery_worker_start(DeliveryWorker *worker, GError **error);

/* Writes the audit entry for one `step` of `delivery`, such as "queued". */
void delivery_write_audit_entry(Audit *audit, const Delivery *delivery, const char *step,
                                const GError *failure);
