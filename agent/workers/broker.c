#include "agent/workers/broker.h"

#include <openssl/ssl.h>
#include <pthread.h>

#include "common/base/error.h"

enum {
    RECONNECT_WAIT_MS = 100,
    REQUEST_TIMEOUT_MS = 3000,
    WRITE_DEADLINE_MS = 10000,
    PING_INTERVAL_MS = 10000,
    MAX_MESSAGE_BYTES = 1 << 20,
    MIN_MESSAGE_BYTES = 64 << 10,
    HEADER_BYTES = 1024,
};

bool broker_set_error(const Broker *broker, natsStatus status, const char *action, GError **error)
{
    natsStatus last_status = NATS_OK;
    const char *detail = nats_GetLastError(&last_status);
    /* Skip the source location at the start of the library's error text. */
    const char *location_end =
        last_status == status && detail != nullptr ? strstr(detail, "): ") : nullptr;
    return error_set(error, ERROR_UNREACHABLE, "cannot %s at the NATS broker %s: %s", action,
                     broker->settings->url,
                     location_end != nullptr ? location_end + 3 : natsStatus_GetText(status));
}

static natsStatus set_credentials(natsOptions *options, const WorkerSettings *settings)
{
    natsStatus status = natsOptions_SetUserInfo(options, settings->user, settings->password);
    if (status == NATS_OK && settings->token != nullptr)
        status = natsOptions_SetToken(options, settings->token);
    if (status == NATS_OK && settings->credentials != nullptr)
        status = natsOptions_SetUserCredentialsFromFiles(options, settings->credentials, nullptr);
    return status;
}

/* The TLS context that this thread has created most recently. */
static thread_local SSL_CTX *latest_tls_context;

static void record_tls_context(void *context, [[maybe_unused]] void *data,
                               [[maybe_unused]] CRYPTO_EX_DATA *extra_data,
                               [[maybe_unused]] int index, [[maybe_unused]] long number,
                               [[maybe_unused]] void *pointer)
{
    latest_tls_context = context;
}

static void register_tls_context_callback(void)
{
    SSL_CTX_get_ex_new_index(0, nullptr, record_tls_context, nullptr, nullptr);
}

/*
 * Enables TLS with the system's CAs, or with only the CAs in `ca_file` unless that is nullptr.
 * libnats always loads the system's CAs and does not expose its SSL_CTX, so an OpenSSL constructor
 * callback captures the context whose certificate store must be replaced.
 */
static natsStatus enable_tls(natsOptions *options, const char *ca_file)
{
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, register_tls_context_callback);
    latest_tls_context = nullptr;
    natsStatus status = natsOptions_SetSecure(options, true);
    if (status != NATS_OK || ca_file == nullptr)
        return status;
    X509_STORE *empty_store = latest_tls_context != nullptr ? X509_STORE_new() : nullptr;
    if (empty_store == nullptr)
        return NATS_SSL_ERROR;
    SSL_CTX_set_cert_store(latest_tls_context, empty_store);
    return natsOptions_LoadCATrustedCertificates(options, ca_file);
}

static natsStatus configure_tls(natsOptions *options, const WorkerSettings *settings)
{
    natsStatus status = enable_tls(options, settings->authority);
    /* Without this call, hostname verification depends on the library's build options. */
    if (status == NATS_OK)
        status = natsOptions_SetExpectedHostname(options, settings->address.host);
    if (status == NATS_OK && settings->certificate != nullptr)
        status = natsOptions_LoadCertificatesChain(options, settings->certificate, settings->key);
    return status;
}

/*
 * Ignores asynchronous errors, which the library would print to standard error. Dropped messages
 * are resent.
 */
static void on_async_error([[maybe_unused]] natsConnection *connection,
                           [[maybe_unused]] natsSubscription *subscription,
                           [[maybe_unused]] natsStatus status, [[maybe_unused]] void *context)
{
}

static natsStatus open_connection(Broker *broker, natsOptions *options)
{
    const WorkerSettings *settings = broker->settings;
    natsOptions_SetMaxReconnect(options, -1);
    natsOptions_SetReconnectWait(options, RECONNECT_WAIT_MS);
    natsOptions_SetReconnectJitter(options, RECONNECT_WAIT_MS, RECONNECT_WAIT_MS);
    natsOptions_SetPingInterval(options, PING_INTERVAL_MS);
    natsOptions_SetWriteDeadline(options, WRITE_DEADLINE_MS);
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetErrorHandler(options, on_async_error, nullptr);
    /*
     * Unencrypted connections are allowed only on loopback, but a cluster may advertise servers at
     * any address.
     */
    natsOptions_SetIgnoreDiscoveredServers(options, !settings->address.uses_tls);
    natsStatus status = natsOptions_SetURL(options, settings->url);
    if (status == NATS_OK)
        status = set_credentials(options, settings);
    if (status == NATS_OK && settings->address.uses_tls)
        status = configure_tls(options, settings);
    if (status == NATS_OK)
        status = natsConnection_Connect(&broker->connection, options);
    jsOptions jetstream_options = {.Wait = REQUEST_TIMEOUT_MS};
    return status == NATS_OK ? natsConnection_JetStream(&broker->jetstream, broker->connection,
                                                        &jetstream_options)
                             : status;
}

static bool check_transport_security(const WorkerSettings *settings, GError **error)
{
    g_autoptr(Addresses) addresses = address_resolve(&settings->address, error);
    if (!g_error_matches(*error, FEDMINE_ERROR, ERROR_BAD_CONFIG))
        return addresses != nullptr;
    g_clear_error(error);
    return error_set(error, ERROR_BAD_CONFIG,
                     "unencrypted nats:// is allowed for loopback only, because the broker relays "
                     "baskets; use tls:// with %s",
                     settings->address.host);
}

Broker *broker_connect(const WorkerSettings *settings, GError **error)
{
    g_autoptr(Broker) broker = g_new0(Broker, 1);
    broker->settings = settings;
    if (!check_transport_security(settings, error))
        return nullptr;
    natsOptions *options = nullptr;
    natsStatus status = natsOptions_Create(&options);
    if (status == NATS_OK)
        status = open_connection(broker, options);
    bool ok = status == NATS_OK || broker_set_error(broker, status, "authenticate", error);
    natsOptions_Destroy(options);
    if (ok && natsConnection_GetMaxPayload(broker->connection) < MIN_MESSAGE_BYTES)
        ok = error_set(error, ERROR_BAD_CONFIG,
                       "the NATS broker %s requires a max_payload of at least %d", settings->url,
                       MIN_MESSAGE_BYTES);
    return ok ? g_steal_pointer(&broker) : nullptr;
}

void broker_free(Broker *broker)
{
    if (broker == nullptr)
        return;
    jsCtx_Destroy(broker->jetstream);
    natsConnection_Destroy(broker->connection);
    g_free(broker);
}

bool broker_is_connected(const Broker *broker)
{
    return natsConnection_Status(broker->connection) == NATS_CONN_STATUS_CONNECTED;
}

bool broker_is_closed(const Broker *broker)
{
    return natsConnection_IsClosed(broker->connection);
}

char *broker_format_subject(const Broker *broker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *suffix = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_strconcat("fedmine.", broker->settings->pool, ".", suffix, nullptr);
}

char *broker_format_stream_name(const Broker *broker, const char *name)
{
    return g_strconcat("fedmine_", broker->settings->pool, "_", name, nullptr);
}

size_t broker_get_chunk_bytes(const Broker *broker)
{
    int64_t max_payload_bytes = natsConnection_GetMaxPayload(broker->connection);
    return (size_t)CLAMP(max_payload_bytes, MIN_MESSAGE_BYTES, MAX_MESSAGE_BYTES) - HEADER_BYTES;
}

void broker_send(const Broker *broker, const char *subject, const char *reply_to, const void *bytes,
                 size_t size)
{
    if (reply_to != nullptr)
        natsConnection_PublishRequest(broker->connection, subject, reply_to, bytes, (int)size);
    else
        natsConnection_Publish(broker->connection, subject, bytes, (int)size);
}

bool subscription_open(Subscription *subscription, const Broker *broker, const char *topic,
                       GError **error)
{
    g_autofree char *uuid = topic == nullptr ? g_uuid_string_random() : nullptr;
    subscription->subject = topic != nullptr ? broker_format_subject(broker, "%s", topic)
                                             : broker_format_subject(broker, "box.%s", uuid);
    natsStatus status = natsConnection_SubscribeSync(&subscription->handle, broker->connection,
                                                     subscription->subject);
    return status == NATS_OK || broker_set_error(broker, status, "listen", error);
}

void subscription_clear(Subscription *subscription)
{
    g_clear_pointer(&subscription->handle, natsSubscription_Destroy);
    g_clear_pointer(&subscription->subject, g_free);
}

bool subscription_receive(Subscription *subscription, int64_t timeout_ms,
                          BrokerMessage *received_message)
{
    natsMsg *message = nullptr;
    natsStatus status = natsSubscription_NextMsg(&message, subscription->handle, timeout_ms);
    if (status != NATS_OK && status != NATS_NO_RESPONDERS) {
        /* A closed connection fails immediately, so sleep to prevent callers from spinning. */
        if (status != NATS_TIMEOUT && status != NATS_SLOW_CONSUMER)
            g_usleep((gulong)timeout_ms * G_TIME_SPAN_MILLISECOND);
        return false;
    }
    broker_message_clear(received_message);
    if (status == NATS_OK)
        *received_message = (BrokerMessage){
            message, byte_reader_from_bytes(natsMsg_GetData(message),
                                            (size_t)natsMsg_GetDataLength(message))};
    return true;
}

void broker_message_clear(BrokerMessage *received_message)
{
    natsMsg_Destroy(received_message->message);
    *received_message = (BrokerMessage){0};
}
