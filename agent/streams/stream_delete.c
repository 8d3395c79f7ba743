#include "agent/streams/stream_delete.h"

#include "agent/streams/group_commit.h"
#include "common/base/scoped_lock.h"
#include "common/crypto/secret.h"

/*
 * Deleted pages pass through SQLite's write-ahead log, so a large stream is deleted in several
 * transactions, with appends allowed between them.
 */
enum { BATCHES_PER_STEP = 16 };

/* Waits for the commit in progress to finish, and blocks further commits. */
static void acquire_commit_slot(Streams *streams)
{
    MUTEX_LOCK_SCOPED(&streams->lock);
    while (streams->is_committing)
        pthread_cond_wait(&streams->changed_condition, &streams->lock);
    streams->is_committing = true;
}

/* Erases the oldest BATCHES_PER_STEP batches before `end`, or the entire stream if fewer remain. */
static bool erase_oldest_batches(Stream *stream, uint64_t end, StreamState *state,
                                 const char *next_secret, bool *is_deleted, GError **error)
{
    g_autoptr(Transaction) transaction =
        store_begin_transaction(stream->streams->store, STORE_DELETE);
    g_autoptr(GArray) oldest_batches = stream_store_list_batches(
        transaction, stream->name, (SequenceRange){0, end}, BATCHES_PER_STEP);
    *is_deleted = oldest_batches->len < BATCHES_PER_STEP;
    for (guint i = 0; !*is_deleted && i < oldest_batches->len; i++) {
        const BatchMetadata *batch = &g_array_index(oldest_batches, BatchMetadata, i);
        if (batch->is_header_valid && batch->range.end > state->retained_range.first)
            stream_store_drop_batch(state, batch);
        stream_store_erase_batches(transaction, stream->name, batch->range.end);
    }
    if (*is_deleted)
        stream_store_delete_stream(transaction, stream->name);
    if (!*is_deleted)
        stream_store_save_state(transaction, stream->name, stream->secret, state);
    else if (next_secret != nullptr)
        stream_store_save_state(transaction, stream->name, next_secret, &STREAM_EMPTY);
    return store_commit(transaction, error);
}

static bool erase_stream(Stream *stream, GError **error)
{
    Streams *streams = stream->streams;
    g_autofree char *next_secret = g_hash_table_contains(streams->config.rules, stream->name)
                                       ? secret_generate_token()
                                       : nullptr;
    uint64_t end = stream_get_state(stream).retained_range.end;
    bool ok = true;
    for (bool is_deleted = false; ok && !is_deleted;) {
        acquire_commit_slot(streams);
        StreamState state = stream->staged_state;
        ok = erase_oldest_batches(stream, end, &state, next_secret, &is_deleted, error);
        pthread_mutex_lock(&streams->lock);
        if (ok && is_deleted)
            registry_remove_stream(stream, next_secret);
        else if (ok)
            stream->state = stream->staged_state = state;
        streams->is_committing = false;
        pthread_cond_broadcast(&streams->changed_condition);
        pthread_mutex_unlock(&streams->lock);
        /*
         * Commit the appends that were queued during this transaction before the next deletion
         * transaction starts.
         */
        if (ok && !is_deleted)
            group_commit_append(streams, &(PendingAppend){0}, nullptr);
    }
    segment_cache_evict(streams->cache, stream, UINT64_MAX);
    return ok;
}

bool stream_delete_run(Streams *streams, const char *name, GError **error)
{
    if (streams->store == nullptr)
        return true;
    const StreamObserver *observer = &streams->observer;
    pthread_mutex_lock(&streams->observer_lock);
    Stream *stream = streams_find(streams, name);
    /*
     * Delete the observer's data first: after a crash the observer can rebuild that data, but
     * cannot distinguish the deleted stream's data from the recreated stream's data.
     */
    bool ok = observer->remove_stream == nullptr ||
              observer->remove_stream(observer->context, name, error);
    if (ok && stream != nullptr) {
        stream->is_resumed = false;
        ok = erase_stream(stream, error);
    }
    pthread_mutex_unlock(&streams->observer_lock);
    return ok && store_erase_deleted_data(streams->store, error);
}
