/*
 * agent/workers/retry.h: retries a broker request while its failure may be caused by a broker
 * restart.
 *
 *     Retry retry = {broker, .budget = budget};
 *     while (retry_should_attempt(&retry))
 *         retry.status = js_Publish(...);
 */
#pragma once

#include "agent/workers/broker.h"

/* A broker that is stopping or starting briefly rejects requests even though it is connected. */
enum { RETRY_GRACE_US = 1000000 };

typedef struct {
    const Broker *broker;
    const Budget *budget;
    natsStatus status;
    int64_t start_us, last_unreachable_us;
} Retry;

/*
 * Waits for the broker and returns true if the request should be sent. Returns false after success,
 * a persistent rejection, worker-timeout or cancellation.
 */
bool retry_should_attempt(Retry *retry);
