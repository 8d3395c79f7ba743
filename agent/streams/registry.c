#include "agent/streams/registry.h"

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"
#include "common/crypto/secret.h"

/* Maximum number of expired baskets that are retained on disk for the observer. */
enum { MAX_UNRELEASED_BASKETS = 4 << 20 };

static void stream_free(void *pointer)
{
    Stream *stream = pointer;
    g_free(stream->name);
    g_free(stream->secret);
    g_clear_error(&stream->observer_failure);
    g_free(stream);
}

/* Registers a stream. Takes ownership of `secret`, which is nullptr for a new stream. */
static Stream *add_stream(Streams *streams, const char *name, StreamState state, char *secret)
{
    Stream *stream = g_new(Stream, 1);
    *stream = (Stream){streams,
                       g_strdup(name),
                       secret != nullptr ? secret : secret_generate_token(),
                       stream_config_get_rules(&streams->config, name),
                       .is_stored = secret != nullptr,
                       .state = state,
                       .last_arrival_us = g_get_monotonic_time(),
                       .staged_state = state};
    g_hash_table_insert(streams->streams_by_name, stream->name, stream);
    return stream;
}

static bool load_streams(Streams *streams, const ConfigFile *file, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(streams->store, STORE_WRITE);
    g_autoptr(GPtrArray) names = stream_store_list_names(transaction);
    GHashTableIter iter;
    void *configured_name = nullptr;
    g_hash_table_iter_init(&iter, streams->config.rules);
    while (g_hash_table_iter_next(&iter, &configured_name, nullptr))
        g_ptr_array_add(names, g_strdup(configured_name));
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (strcmp(name, "*") == 0 || g_hash_table_contains(streams->streams_by_name, name))
            continue;
        if (config_file_find(file, "dataset", name) != nullptr)
            return error_set(
                error, ERROR_BAD_CONFIG,
                "%s: [dataset %s] conflicts with a stream of the same name; rename the dataset",
                file->path, name);
        char *secret = nullptr;
        StreamState state = stream_store_load_state(transaction, name, &secret);
        Stream *stream = add_stream(streams, name, state, secret);
        if (!stream->is_stored)
            stream_store_save_state(transaction, name, stream->secret, &state);
        /*
         * Mark the stream dirty: its retention period may have been shortened, and once max-stored
         * is reached no append would apply the change.
         */
        stream->is_stored = stream->is_dirty = true;
    }
    return store_commit(transaction, error);
}

Streams *streams_open(ConfigFile *file, const char *state_directory, size_t memory_limit_bytes,
                      GError **error)
{
    Streams *streams = g_new(Streams, 1);
    *streams = (Streams){.memory_limit_bytes = memory_limit_bytes,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed_condition = PTHREAD_COND_INITIALIZER,
                         .streams_by_name =
                             g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, stream_free),
                         .observer_lock = PTHREAD_MUTEX_INITIALIZER,
                         .removed_streams = g_ptr_array_new_with_free_func(stream_free),
                         .pending_appends = g_ptr_array_new()};
    const StreamConfig *config = &streams->config;
    bool ok = stream_config_read(&streams->config, file, error);
    streams->cache = segment_cache_new(config->cache_bytes);
    if (ok && (config->accepted_streams != nullptr || g_hash_table_size(config->rules) > 1 ||
               stream_store_exists(state_directory))) {
        streams->store = stream_store_open(state_directory, error);
        ok = streams->store != nullptr && load_streams(streams, file, error);
    }
    if (ok)
        return streams;
    streams_free(streams);
    return nullptr;
}

void streams_free(Streams *streams)
{
    if (streams == nullptr)
        return;
    lru_cache_free(streams->cache);
    g_hash_table_unref(streams->streams_by_name);
    g_ptr_array_unref(streams->removed_streams);
    g_ptr_array_unref(streams->pending_appends);
    store_free(streams->store);
    stream_config_clear(&streams->config);
    g_free(streams);
}

void registry_remove_stream(Stream *stream, const char *next_secret)
{
    Streams *streams = stream->streams;
    g_hash_table_steal(streams->streams_by_name, stream->name);
    g_ptr_array_add(streams->removed_streams, stream);
    stream->state = STREAM_EMPTY;
    if (next_secret != nullptr)
        add_stream(streams, stream->name, STREAM_EMPTY, g_strdup(next_secret));
}

Stream *registry_get_or_create_stream(Streams *streams, const char *name, GError **error)
{
    Stream *stream = g_hash_table_lookup(streams->streams_by_name, name);
    if (stream == nullptr &&
        g_hash_table_size(streams->streams_by_name) < streams->config.max_streams)
        stream = add_stream(streams, name, STREAM_EMPTY, nullptr);
    if (stream == nullptr)
        error_set(error, ERROR_FORBIDDEN,
                  "the site has reached its limit of %" G_GUINT64_FORMAT " streams (max-streams)",
                  streams->config.max_streams);
    return stream;
}

bool registry_is_observer_lagging(const Stream *stream)
{
    return stream->streams->observer.on_batch != nullptr && !stream->is_observer_blocked &&
           stream->state.retained_range.first > stream->observer_offset + MAX_UNRELEASED_BASKETS;
}

bool registry_is_release_overdue(const Stream *stream)
{
    return registry_is_observer_lagging(stream) ||
           (stream->rules->retention_s != 0 &&
            stream->state.retained_range.first > stream->observer_offset);
}

bool registry_sleep(Streams *streams, int64_t duration_us)
{
    int64_t deadline_us = g_get_monotonic_time() + duration_us;
    MUTEX_LOCK_SCOPED(&streams->lock);
    while (!streams->is_stopping && g_get_monotonic_time() < deadline_us)
        timed_wait_on_condition(&streams->changed_condition, &streams->lock,
                                deadline_us - g_get_monotonic_time());
    return !streams->is_stopping;
}

Stream *streams_find(Streams *streams, const char *name)
{
    MUTEX_LOCK_SCOPED(&streams->lock);
    Stream *stream = g_hash_table_lookup(streams->streams_by_name, name);
    stream = stream != nullptr && stream->is_stored ? stream : nullptr;
    return stream;
}

static int compare_stream_names(const void *a, const void *b)
{
    return strcmp((*(Stream *const *)a)->name, (*(Stream *const *)b)->name);
}

GPtrArray *streams_list(Streams *streams)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter iter;
    void *stream = nullptr;
    pthread_mutex_lock(&streams->lock);
    g_hash_table_iter_init(&iter, streams->streams_by_name);
    while (g_hash_table_iter_next(&iter, nullptr, &stream)) {
        if (((Stream *)stream)->is_stored)
            g_ptr_array_add(list, stream);
    }
    pthread_mutex_unlock(&streams->lock);
    g_ptr_array_sort(list, compare_stream_names);
    return list;
}

bool streams_is_sample_allowed(const Streams *streams, const char *name)
{
    return !stream_config_get_rules(&streams->config, name)->forbids_sample;
}

const char *stream_get_name(const Stream *stream)
{
    return stream->name;
}

StreamState stream_get_state(Stream *stream)
{
    MUTEX_LOCK_SCOPED(&stream->streams->lock);
    return stream->state;
}

void streams_set_observer(Streams *streams, StreamObserver observer)
{
    streams->observer = observer;
}

bool stream_check_observer(Stream *stream, GError **error)
{
    MUTEX_LOCK_SCOPED(&stream->streams->lock);
    bool is_observer_healthy = stream->observer_failure == nullptr;
    if (!is_observer_healthy)
        g_propagate_error(error, g_error_copy(stream->observer_failure));
    return is_observer_healthy;
}

void stream_release_batches(Stream *stream, uint64_t end)
{
    MUTEX_LOCK_SCOPED(&stream->streams->lock);
    stream->observer_offset = MAX(stream->observer_offset, end);
}
