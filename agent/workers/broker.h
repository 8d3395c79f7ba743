/*
 * agent/workers/broker.h: a pool's connection to NATS. Thread-safe.
 *
 * All subjects start with "fedmine.POOL.", and all stream names with "fedmine_POOL_". Core NATS
 * messages may be lost when a connection breaks; data that must not be lost goes through
 * blob_store.h and queues.h.
 */
#pragma once

#include <nats/nats.h>

#include "common/base/buffer.h"
#include "common/daemon/worker_settings.h"

typedef struct {
    const WorkerSettings *settings;
    natsConnection *connection;
    jsCtx *jetstream;
} Broker;

/*
 * Connects to the broker, and thereafter reconnects indefinitely. `settings` must outlive the
 * result.
 */
Broker *broker_connect(const WorkerSettings *settings, GError **error);
void broker_free(Broker *broker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Broker, broker_free)

bool broker_is_connected(const Broker *broker);

/*
 * Returns whether the connection is permanently closed, for example because the credentials are no
 * longer accepted.
 */
bool broker_is_closed(const Broker *broker);

/*
 * Sets `error` to ERROR_UNREACHABLE for the calling thread's most recent NATS call, which returned
 * `status`. Always returns false.
 */
bool broker_set_error(const Broker *broker, natsStatus status, const char *action, GError **error);

/* Returns a subject, or a stream name, with the pool's prefix. Free it with g_free(). */
char *broker_format_subject(const Broker *broker, const char *format, ...) G_GNUC_PRINTF(2, 3);
char *broker_format_stream_name(const Broker *broker, const char *name);

/*
 * Returns the maximum payload of one message, after reserving space for the fedmine and NATS
 * headers.
 */
size_t broker_get_chunk_bytes(const Broker *broker);

/* Publishes `bytes` on `subject`. `reply_to` may be nullptr. */
void broker_send(const Broker *broker, const char *subject, const char *reply_to, const void *bytes,
                 size_t size);

typedef struct {
    natsSubscription *handle;
    char *subject;
} Subscription;

/* Subscribes to the pool's subject `topic`, or to a new unique subject if `topic` is nullptr. */
bool subscription_open(Subscription *subscription, const Broker *broker, const char *topic,
                       GError **error);
void subscription_clear(Subscription *subscription);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subscription, subscription_clear)

typedef struct {
    /* The received message, or nullptr if the broker reported that there were no responders. */
    natsMsg *message;
    ByteReader body;
} BrokerMessage;

/*
 * Replaces `received_message`, which must be zero-initialized before the first call, with the next
 * message of `subscription`. Returns false and leaves `received_message` unchanged if no message
 * arrives within `timeout_ms`.
 */
bool subscription_receive(Subscription *subscription, int64_t timeout_ms,
                          BrokerMessage *received_message);
void broker_message_clear(BrokerMessage *received_message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BrokerMessage, broker_message_clear)
