#include "agent/streams/stream_threads.h"

#include "agent/streams/group_commit.h"
#include "agent/streams/log_tailer.h"
#include "agent/streams/windows.h"
#include "common/base/error.h"
#include "common/base/log.h"

enum { MAINTENANCE_INTERVAL_US = G_USEC_PER_SEC };

struct StreamThreads {
    Streams *streams;
    GArray *handles; /* Array of pthread_t. */
};

static void *run_tailer_thread(void *stream)
{
    log_tailer_run(stream);
    return nullptr;
}

static void *run_maintenance_thread(void *context)
{
    Streams *streams = context;
    bool is_failing = false;
    for (int64_t delay_us = 0; registry_sleep(streams, delay_us);
         delay_us = MAINTENANCE_INTERVAL_US) {
        g_autoptr(GError) failure = nullptr;
        g_autoptr(GPtrArray) all_streams = streams_list(streams);
        if (all_streams->len > 0 && !group_commit_append(streams, &(PendingAppend){0}, &failure) &&
            !is_failing)
            log_error("streams: %s", failure->message);
        is_failing = failure != nullptr;
        if (atomic_exchange(&streams->needs_checkpoint, false) &&
            !store_try_erase_deleted_data(streams->store))
            streams->needs_checkpoint = true;
    }
    return nullptr;
}

/*
 * Stores `failure` (nullptr for success) in `stream`, taking ownership. Logs the failure unless the
 * previous read also failed.
 */
static void set_observer_failure(Stream *stream, GError *failure, bool is_corrupt)
{
    pthread_mutex_lock(&stream->streams->lock);
    g_autoptr(GError) previous_failure = stream->observer_failure;
    stream->observer_failure = failure;
    stream->is_observer_blocked = is_corrupt;
    pthread_mutex_unlock(&stream->streams->lock);
    if (failure != nullptr && previous_failure == nullptr)
        log_error("stream %s: %s", stream->name, failure->message);
}

/* Passes the next batch of `stream` to the observer. Returns whether a batch was available. */
static bool send_batch_to_observer(Stream *stream)
{
    const StreamObserver *observer = &stream->streams->observer;
    if (streams_find(stream->streams, stream->name) != stream)
        return false;
    if (!stream->is_resumed) {
        stream->is_resumed = true;
        stream->observed_end_offset = observer->get_resume_offset(observer->context, stream);
        stream_release_batches(stream, stream->observed_end_offset);
    }
    if (stream->observed_end_offset >= stream_get_state(stream).retained_range.end) {
        pthread_mutex_lock(&stream->streams->lock);
        bool is_release_overdue = registry_is_release_overdue(stream);
        pthread_mutex_unlock(&stream->streams->lock);
        if (is_release_overdue)
            observer->on_release_timeout(observer->context, stream);
        return false;
    }
    g_autoptr(Budget) budget = budget_new(stream->streams->memory_limit_bytes, 0);
    g_autoptr(GError) failure = nullptr;
    bool is_corrupt = false;
    g_autoptr(Segment) baskets =
        stream_read_next_batch(stream, stream->observed_end_offset, budget, &is_corrupt, &failure);
    set_observer_failure(stream, g_steal_pointer(&failure), is_corrupt);
    if (baskets == nullptr)
        return false;
    observer->on_batch(observer->context, stream, baskets->first_position - 1, baskets);
    stream->observed_end_offset = baskets->first_position - 1 + baskets->n_baskets;
    return true;
}

static void *run_observer_thread(void *context)
{
    Streams *streams = context;
    pthread_mutex_lock(&streams->lock);
    while (!streams->is_stopping) {
        uint64_t n_commits = streams->n_commits;
        pthread_mutex_unlock(&streams->lock);
        g_autoptr(GPtrArray) all_streams = streams_list(streams);
        bool has_progressed = false;
        for (guint i = 0; i < all_streams->len; i++) {
            pthread_mutex_lock(&streams->observer_lock);
            has_progressed |= send_batch_to_observer(all_streams->pdata[i]);
            pthread_mutex_unlock(&streams->observer_lock);
        }
        pthread_mutex_lock(&streams->lock);
        while (!has_progressed && !streams->is_stopping && streams->n_commits == n_commits)
            pthread_cond_wait(&streams->changed_condition, &streams->lock);
    }
    pthread_mutex_unlock(&streams->lock);
    return nullptr;
}

static bool start_thread(StreamThreads *threads, void *(*thread_function)(void *), void *context,
                         GError **error)
{
    pthread_t thread;
    int error_number = pthread_create(&thread, nullptr, thread_function, context);
    if (error_number != 0)
        return error_set(error, ERROR_INTERNAL, "cannot start a thread: %s",
                         g_strerror(error_number));
    g_array_append_val(threads->handles, thread);
    return true;
}

StreamThreads *stream_threads_start(Streams *streams, GError **error)
{
    StreamThreads *threads = g_new(StreamThreads, 1);
    *threads = (StreamThreads){streams, g_array_new(false, false, sizeof(pthread_t))};
    g_autoptr(GPtrArray) all_streams = streams_list(streams);
    bool ok = streams->store == nullptr ||
              (start_thread(threads, run_maintenance_thread, streams, error) &&
               (streams->observer.on_batch == nullptr ||
                start_thread(threads, run_observer_thread, streams, error)));
    for (guint i = 0; ok && i < all_streams->len; i++) {
        Stream *stream = all_streams->pdata[i];
        ok = stream->rules->tailed_log_path == nullptr ||
             start_thread(threads, run_tailer_thread, stream, error);
    }
    if (ok)
        return threads;
    stream_threads_stop(threads);
    return nullptr;
}

void stream_threads_stop(StreamThreads *threads)
{
    if (threads == nullptr)
        return;
    Streams *streams = threads->streams;
    pthread_mutex_lock(&streams->lock);
    streams->is_stopping = true;
    pthread_cond_broadcast(&streams->changed_condition);
    pthread_mutex_unlock(&streams->lock);
    for (guint i = 0; i < threads->handles->len; i++)
        pthread_join(g_array_index(threads->handles, pthread_t, i), nullptr);
    g_array_unref(threads->handles);
    g_free(threads);
}
