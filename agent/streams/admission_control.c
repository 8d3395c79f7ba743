#include "agent/streams/admission_control.h"

#include <xxhash.h>

#include "common/base/error.h"
#include "common/base/scoped_lock.h"

enum { BURST_WINDOW_US = G_USEC_PER_SEC };

static bool check_storage_limit(Streams *streams, GError **error)
{
    uint64_t total_bytes = 0;
    GHashTableIter iter;
    void *stream = nullptr;
    pthread_mutex_lock(&streams->lock);
    g_hash_table_iter_init(&iter, streams->streams_by_name);
    while (g_hash_table_iter_next(&iter, nullptr, &stream))
        total_bytes += ((Stream *)stream)->state.size_bytes;
    pthread_mutex_unlock(&streams->lock);
    return total_bytes < streams->config.max_stored_bytes ||
           error_set(error, ERROR_IO,
                     "the site's streams have reached max-stored; raise it, set keep-bytes, or "
                     "remove a stream");
}

/*
 * Returns the reason why the batch cannot be admitted now. Otherwise adds `size` to the pending
 * bytes and returns nullptr.
 */
static const char *try_admit_batch(Streams *streams, Stream *stream, size_t size, uint32_t n_events)
{
    const char *overload_reason = nullptr;
    int64_t now_us = g_get_monotonic_time();
    MUTEX_LOCK_SCOPED(&streams->lock);
    if (streams->pending_bytes > 0 &&
        streams->pending_bytes + size > streams->config.max_pending_bytes)
        overload_reason = "pending disk writes exceed the limit (max-pending)";
    else if (stream != nullptr && now_us < stream->next_admission_us)
        overload_reason = "the stream exceeds its max-rate";
    else if (stream != nullptr && registry_is_observer_lagging(stream))
        overload_reason = "the stream's summaries lag behind its appends";
    else
        streams->pending_bytes += size;
    if (overload_reason == nullptr && stream != nullptr && stream->rules->max_rate != 0)
        stream->next_admission_us =
            MAX(stream->next_admission_us, now_us - BURST_WINDOW_US) +
            (int64_t)((uint64_t)n_events * G_USEC_PER_SEC / stream->rules->max_rate);
    return overload_reason;
}

static void release_pending_bytes(Streams *streams, size_t size)
{
    MUTEX_LOCK_SCOPED(&streams->lock);
    streams->pending_bytes -= size;
}

bool admission_control_append(Streams *streams, const char *name, const Buffer *batch,
                              PendingAppend *append, Budget *budget, GError **error)
{
    g_autoptr(BatchReader) reader = batch_reader_new(batch->data, batch->size, budget, error);
    if (reader == nullptr || !check_storage_limit(streams, error))
        return false;
    const StreamRules *rules = stream_config_get_rules(&streams->config, name);
    Stream *existing_stream = streams_find(streams, name);
    const char *overload_reason =
        try_admit_batch(streams, existing_stream, batch->size, reader->n_events);
    if (overload_reason != nullptr &&
        (!rules->drops_on_overload || append->file_position != nullptr))
        return error_set(error, ERROR_BUSY, "%s; retry the batch later", overload_reason);
    append->name = name;
    append->digest = XXH3_64bits(batch->data, batch->size);
    if (overload_reason != nullptr) {
        append->result.n_overload_dropped = reader->n_events;
        return group_commit_append(streams, append, error);
    }
    StreamState state =
        existing_stream != nullptr ? stream_get_state(existing_stream) : STREAM_EMPTY;
    g_autoptr(GPtrArray) batches = batch_preprocessor_prepare(
        rules, batch, stream_get_current_time_us(&state), &append->result, budget, error);
    append->batches = batches;
    bool ok = batches != nullptr && group_commit_append(streams, append, error);
    append->batches = nullptr;
    release_pending_bytes(streams, batch->size);
    return ok;
}
