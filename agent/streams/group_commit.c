#include "agent/streams/group_commit.h"

#include "agent/streams/sessionizer.h"
#include "common/base/error.h"
#include "common/base/scoped_lock.h"

typedef struct {
    Streams *streams;
    GPtrArray *all_streams; /* Array of Stream pointers. */
    Transaction *transaction;
    Budget *budget;
} CommitContext;

static int64_t seconds_to_us(uint64_t seconds)
{
    return (int64_t)seconds * G_USEC_PER_SEC;
}

static bool has_group_input(const Stream *stream, const Stream *input)
{
    const char *const *inputs = (const char *const *)stream->rules->group_inputs;
    return inputs != nullptr && g_strv_contains(inputs, input->name);
}

static bool add_batches(const CommitContext *commit, Stream *stream, const GPtrArray *batches,
                        const AppendResult *result, GError **error)
{
    stream->is_dirty = true;
    stream->staged_state.n_filtered += result->n_filtered;
    stream->staged_state.n_late += result->n_late;
    stream->staged_state.n_overload_dropped += result->n_overload_dropped;
    for (guint i = 0; batches != nullptr && i < batches->len; i++) {
        if (!stream_store_append_batch(commit->transaction, stream->name, &stream->staged_state,
                                       batches->pdata[i], commit->budget, error))
            return false;
        for (guint s = 0; s < commit->all_streams->len; s++) {
            Stream *grouped_stream = commit->all_streams->pdata[s];
            if (!has_group_input(grouped_stream, stream))
                continue;
            grouped_stream->is_dirty = true;
            if (!sessionizer_add_events(commit->transaction, grouped_stream->name,
                                        seconds_to_us(grouped_stream->rules->group_gap_s),
                                        batches->pdata[i], &grouped_stream->staged_state.n_filtered,
                                        commit->budget, error))
                return false;
        }
    }
    return true;
}

static bool write_append(const CommitContext *commit, PendingAppend *append, GError **error)
{
    Stream *stream = append->stream;
    bool is_same_digest = true;
    if (stream == nullptr)
        return true;
    if (append->id != nullptr &&
        stream_store_find_result(commit->transaction, stream->name, append->id, append->digest,
                                 &is_same_digest, &append->result)) {
        if (!is_same_digest)
            error_set(&append->failure, ERROR_BAD_REQUEST,
                      "batch %s was already received with different events; use a unique id for "
                      "each batch",
                      append->id);
        return true;
    }
    if (append->id != nullptr)
        stream_store_add_result(commit->transaction, stream->name, append->id, append->digest,
                                &append->result, commit->streams->config.max_retained_ids);
    if (append->file_position != nullptr)
        stream_store_save_position(commit->transaction, stream->name, append->file_position);
    stream->staged_state.n_invalid += append->n_invalid_lines;
    return add_batches(commit, stream, append->batches, &append->result, error);
}

/*
 * Returns the watermark: the event time up to which all non-idle inputs of `grouped_stream` have
 * delivered their events.
 */
static int64_t compute_watermark_us(Streams *streams, const Stream *grouped_stream)
{
    const StreamRules *rules = grouped_stream->rules;
    int64_t idle_us =
        seconds_to_us(rules->group_idle_s != 0 ? rules->group_idle_s : rules->group_gap_s);
    int64_t watermark_us = INT64_MAX;
    MUTEX_LOCK_SCOPED(&streams->lock);
    for (GStrv name = rules->group_inputs; *name != nullptr; name++) {
        const Stream *input = g_hash_table_lookup(streams->streams_by_name, *name);
        int64_t lateness_us = input != nullptr ? seconds_to_us(input->rules->max_lateness_s) : 0;
        int64_t inactive_us =
            g_get_monotonic_time() - (input != nullptr ? input : grouped_stream)->last_arrival_us;
        int64_t newest_us =
            input != nullptr ? stream_get_current_time_us(&input->staged_state) : INT64_MIN;
        if (inactive_us < idle_us + (rules->group_idle_s != 0 ? 0 : lateness_us))
            watermark_us = MIN(watermark_us, MAX(newest_us, INT64_MIN / 2) - lateness_us);
    }
    return watermark_us;
}

static bool close_groups(const CommitContext *commit, Stream *stream, GError **error)
{
    int64_t before_us =
        compute_watermark_us(commit->streams, stream) - seconds_to_us(stream->rules->group_gap_s);
    for (;;) {
        g_autoptr(EventBatch) closed_batch = sessionizer_close_groups(
            commit->transaction, stream->name, before_us, commit->budget, error);
        if (closed_batch == nullptr || closed_batch->n_events == 0)
            return closed_batch != nullptr;
        AppendResult result = {0};
        g_autoptr(GPtrArray) batches = batch_preprocessor_prepare(
            stream->rules, &closed_batch->bytes, INT64_MIN, &result, commit->budget, error);
        if (batches == nullptr || !add_batches(commit, stream, batches, &result, error))
            return false;
    }
}

/*
 * Returns the sequence number below which the baskets of `stream` can be erased. If the observer is
 * blocked by a corrupt batch, its offset is ignored and `needs_tombstone` is set.
 */
static uint64_t get_erase_limit(Stream *stream, bool *needs_tombstone)
{
    Streams *streams = stream->streams;
    pthread_mutex_lock(&streams->lock);
    uint64_t observer_offset =
        streams->observer.on_batch != nullptr ? stream->observer_offset : UINT64_MAX;
    uint64_t dropped_end_offset = stream->staged_state.retained_range.first;
    *needs_tombstone = stream->is_observer_blocked && observer_offset < dropped_end_offset;
    pthread_mutex_unlock(&streams->lock);
    return *needs_tombstone ? dropped_end_offset : MIN(observer_offset, dropped_end_offset);
}

static bool maintain_stream(const CommitContext *commit, Stream *stream, GError **error)
{
    if (stream->rules->group_inputs != nullptr && !close_groups(commit, stream, error))
        return false;
    if (stream->is_dirty) {
        stream_store_apply_retention(commit->transaction, stream->name, &stream->staged_state,
                                     stream->rules);
        stream_store_save_state(commit->transaction, stream->name, stream->secret,
                                &stream->staged_state);
    }
    bool needs_tombstone = false;
    uint64_t end = get_erase_limit(stream, &needs_tombstone);
    if (end > stream->erased_end_offset) {
        stream_store_erase_batches(commit->transaction, stream->name, end);
        if (needs_tombstone)
            stream_store_insert_tombstone(commit->transaction, stream->name, end);
        segment_cache_evict(commit->streams->cache, stream, end);
        stream->erased_end_offset = end;
        commit->streams->needs_checkpoint |= stream->rules->retention_s != 0;
    }
    return true;
}

static bool write_transaction(Streams *streams, GPtrArray *all_streams, const GPtrArray *appends,
                              GError **error)
{
    g_autoptr(Budget) budget = budget_new(streams->memory_limit_bytes, 0);
    g_autoptr(Transaction) transaction = store_begin_transaction(streams->store, STORE_WRITE);
    CommitContext commit = {streams, all_streams, transaction, budget};
    for (guint i = 0; i < appends->len; i++) {
        if (!write_append(&commit, appends->pdata[i], error))
            return false;
    }
    for (guint i = 0; i < all_streams->len; i++) {
        if (!maintain_stream(&commit, all_streams->pdata[i], error))
            return false;
    }
    return store_commit(transaction, error);
}

static void commit_or_roll_back_state(Stream *stream, bool is_committed)
{
    if (is_committed) {
        stream->state = stream->staged_state;
        stream->is_stored |= stream->is_dirty;
    } else {
        stream->staged_state = stream->state;
        stream->erased_end_offset = 0;
    }
    stream->is_dirty &= !is_committed && stream->is_stored;
}

/* Commits all waiting appends. The caller must hold the lock, which is released during disk I/O. */
static void commit_pending_appends(Streams *streams)
{
    g_autoptr(GPtrArray) appends = streams->pending_appends;
    g_autoptr(GPtrArray) all_streams = g_ptr_array_new();
    g_autoptr(GError) failure = nullptr;
    GHashTableIter iter;
    void *stream = nullptr;
    for (guint i = 0; i < appends->len; i++) {
        PendingAppend *append = appends->pdata[i];
        if (append->name != nullptr)
            append->stream = registry_get_or_create_stream(streams, append->name, &append->failure);
        if (append->stream != nullptr)
            append->stream->last_arrival_us = g_get_monotonic_time();
    }
    g_hash_table_iter_init(&iter, streams->streams_by_name);
    while (g_hash_table_iter_next(&iter, nullptr, &stream))
        g_ptr_array_add(all_streams, stream);
    streams->pending_appends = g_ptr_array_new();
    streams->is_committing = true;
    pthread_mutex_unlock(&streams->lock);
    bool is_committed = write_transaction(streams, all_streams, appends, &failure);
    pthread_mutex_lock(&streams->lock);
    for (guint i = 0; i < all_streams->len; i++)
        commit_or_roll_back_state(all_streams->pdata[i], is_committed);
    for (guint i = 0; i < appends->len; i++) {
        PendingAppend *append = appends->pdata[i];
        append->is_done = true;
        if (!is_committed && append->failure == nullptr)
            append->failure = g_error_copy(failure);
    }
    streams->is_committing = false;
    streams->n_commits++;
    pthread_cond_broadcast(&streams->changed_condition);
}

bool group_commit_append(Streams *streams, PendingAppend *append, GError **error)
{
    pthread_mutex_lock(&streams->lock);
    g_ptr_array_add(streams->pending_appends, append);
    while (!append->is_done) {
        if (streams->is_committing)
            pthread_cond_wait(&streams->changed_condition, &streams->lock);
        else
            commit_pending_appends(streams);
    }
    pthread_mutex_unlock(&streams->lock);
    if (append->failure == nullptr)
        return true;
    g_propagate_error(error, append->failure);
    return false;
}
