/*
 * A blob is stored as one message with its size and first bytes, followed by messages with the
 * remaining bytes.
 */
#include "agent/workers/blob_store.h"

#include <inttypes.h>

#include "agent/workers/retry.h"
#include "common/base/error.h"

static char *format_stream_name(const Broker *broker, BlobStreamId stream_id)
{
    g_autofree char *name = g_strdup_printf("%016" PRIx64, stream_id);
    return broker_format_stream_name(broker, name);
}

static char *format_subject(const Broker *broker, BlobStreamId stream_id, uint64_t key,
                            unsigned chunk)
{
    return broker_format_subject(broker, "shelf.%016" PRIx64 ".%" PRIx64 "-%u", stream_id, key,
                                 chunk);
}

static bool set_data_lost_error(const Broker *broker, GError **error)
{
    return error_set(error, ERROR_NOT_FOUND,
                     "the NATS broker %s has lost data of this job; retry the query, and configure "
                     "the broker with a persistent store_dir",
                     broker->settings->url);
}

static bool check_status(const Retry *retry, const char *action, GError **error)
{
    if (retry->status == NATS_OK)
        return true;
    if (!budget_check(retry->budget, error))
        return false;
    return retry->status == NATS_NOT_FOUND || retry->status == NATS_NO_RESPONDERS
               ? set_data_lost_error(retry->broker, error)
               : broker_set_error(retry->broker, retry->status, action, error);
}

bool blob_store_create_stream(const Broker *broker, BlobStreamId stream_id, const Budget *budget,
                              GError **error)
{
    g_autofree char *name = format_stream_name(broker, stream_id);
    g_autofree char *subjects = broker_format_subject(broker, "shelf.%016" PRIx64 ".*", stream_id);
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = name;
    config.Subjects = (const char *[]){subjects};
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.AllowDirect = true;
    Retry retry = {broker, .budget = budget};
    while (retry_should_attempt(&retry))
        retry.status = js_AddStream(nullptr, broker->jetstream, &config, nullptr, nullptr);
    if (retry.status == NATS_NO_RESPONDERS)
        return error_set(
            error, ERROR_BAD_CONFIG,
            "JetStream is not enabled on the NATS broker %s; start it with --jetstream",
            broker->settings->url);
    return retry.status == NATS_OK ||
           broker_set_error(broker, retry.status, "create a stream", error);
}

static bool put_chunk(const Broker *broker, const char *subject, const Buffer *chunk,
                      GError **error)
{
    Retry retry = {broker, .budget = chunk->budget};
    while (retry_should_attempt(&retry))
        retry.status = js_Publish(nullptr, broker->jetstream, subject, chunk->data,
                                  (int)chunk->size, nullptr, nullptr);
    return check_status(&retry, "store data", error);
}

bool blob_store_put(const Broker *broker, BlobStreamId stream_id, uint64_t key, const Buffer *blob,
                    uint64_t *n_messages, GError **error)
{
    g_auto(Buffer) chunk = {.budget = blob->budget};
    buffer_put_varint(&chunk, blob->size);
    for (size_t offset = 0, index = 0; offset < blob->size; index++, chunk.size = 0) {
        size_t size = MIN(blob->size - offset, broker_get_chunk_bytes(broker));
        buffer_append(&chunk, blob->data + offset, size);
        g_autofree char *subject = format_subject(broker, stream_id, key, (unsigned)index);
        if (!budget_check(blob->budget, error) || !put_chunk(broker, subject, &chunk, error))
            return false;
        offset += size;
        if (n_messages != nullptr)
            ++*n_messages;
    }
    return budget_check(blob->budget, error);
}

/*
 * Fetches one chunk. The broker does not reply to a direct get on an unknown stream, so a timeout
 * is followed by a stream lookup.
 */
static natsStatus get_chunk(const Broker *broker, const char *stream, const char *subject,
                            BrokerMessage *chunk)
{
    enum { INITIAL_TIMEOUT_MS = 250 };
    jsDirectGetMsgOptions options = {.LastBySubject = subject};
    natsStatus status = js_DirectGetMsg(&chunk->message, broker->jetstream, stream,
                                        &(jsOptions){.Wait = INITIAL_TIMEOUT_MS}, &options);
    if (status != NATS_TIMEOUT)
        return status;
    jsStreamInfo *info = nullptr;
    status = js_GetStreamInfo(&info, broker->jetstream, stream, nullptr, nullptr);
    jsStreamInfo_Destroy(info);
    return status == NATS_OK
               ? js_DirectGetMsg(&chunk->message, broker->jetstream, stream, nullptr, &options)
               : status;
}

bool blob_store_get(const Broker *broker, BlobStreamId stream_id, uint64_t key, Buffer *blob,
                    GError **error)
{
    g_autofree char *stream = format_stream_name(broker, stream_id);
    uint64_t remaining_bytes = 1;
    for (unsigned index = 0; remaining_bytes > 0 && !budget_is_stopped(blob->budget); index++) {
        g_autofree char *subject = format_subject(broker, stream_id, key, index);
        g_auto(BrokerMessage) chunk = {0};
        Retry retry = {broker, .budget = blob->budget};
        while (retry_should_attempt(&retry))
            retry.status = get_chunk(broker, stream, subject, &chunk);
        if (!check_status(&retry, "fetch data", error))
            return false;
        ByteReader in = byte_reader_from_bytes(natsMsg_GetData(chunk.message),
                                               (size_t)natsMsg_GetDataLength(chunk.message));
        if (index == 0)
            buffer_reserve(blob, remaining_bytes = byte_reader_read_varint(&in));
        if (byte_reader_get_remaining(&in) == 0 || byte_reader_get_remaining(&in) > remaining_bytes)
            return set_data_lost_error(broker, error);
        remaining_bytes -= byte_reader_get_remaining(&in);
        buffer_append(blob, in.cursor, byte_reader_get_remaining(&in));
    }
    return budget_check(blob->budget, error);
}

bool blob_store_check_stream(const Broker *broker, BlobStreamId stream_id, uint64_t n_messages,
                             const Budget *budget, GError **error)
{
    g_autofree char *name = format_stream_name(broker, stream_id);
    jsStreamInfo *info = nullptr;
    Retry retry = {broker, .budget = budget};
    while (retry_should_attempt(&retry))
        retry.status = js_GetStreamInfo(&info, broker->jetstream, name, nullptr, nullptr);
    if (!check_status(&retry, "find the buckets", error))
        return false;
    bool is_complete = info != nullptr && info->State.Msgs >= n_messages;
    jsStreamInfo_Destroy(info);
    return is_complete || set_data_lost_error(broker, error);
}

bool blob_store_delete_unused(const Broker *broker,
                              bool (*is_in_use)(void *context, BlobStreamId stream_id),
                              void *context)
{
    g_autofree char *prefix = broker_format_stream_name(broker, "");
    jsStreamNamesList *names = nullptr;
    natsStatus status = broker_is_connected(broker)
                            ? js_StreamNames(&names, broker->jetstream, nullptr, nullptr)
                            : NATS_CONNECTION_DISCONNECTED;
    bool is_complete = status == NATS_OK || status == NATS_NOT_FOUND;
    for (int i = 0; names != nullptr && i < names->Count && status != NATS_TIMEOUT; i++) {
        BlobStreamId stream_id = 0;
        if (g_str_has_prefix(names->List[i], prefix) &&
            g_ascii_string_to_unsigned(names->List[i] + strlen(prefix), 16, 0, UINT64_MAX,
                                       &stream_id, nullptr) &&
            !is_in_use(context, stream_id))
            status = js_DeleteStream(broker->jetstream, names->List[i], nullptr, nullptr);
        is_complete &= status == NATS_OK || status == NATS_NOT_FOUND;
    }
    jsStreamNamesList_Destroy(names);
    return is_complete;
}
