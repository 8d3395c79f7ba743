/*
 * agent/streams/registry.h: the internals of Streams and Stream, shared by the modules in this
 * directory.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "agent/streams/segment_cache.h"
#include "agent/streams/stream_store.h"

struct Stream {
    Streams *streams;
    char *name;
    char *secret; /* HMAC key for the stream's version strings. */
    const StreamRules *rules;

    /* The following fields are protected by Streams.lock. */
    /* False until the first commit. Until then, the stream is visible only to its sender. */
    bool is_stored;
    StreamState state;
    /* The lowest sequence number from which the observer may still resume. */
    uint64_t observer_offset;
    int64_t last_arrival_us;   /* Monotonic time at which events last arrived. */
    int64_t next_admission_us; /* Monotonic time at which max-rate allows the next batch. */
    /* The maximum lookback of recent query windows, in baskets from the end of the stream. */
    uint64_t max_lookback_baskets;
    /* Monotonic time at which a query window last had the lookback `max_lookback_baskets`. */
    int64_t max_lookback_time_us;
    GError *observer_failure; /* The error from reading the observer's next batch, or nullptr. */
    /* True if the observer's next batch is corrupt or missing, so that no retry can succeed. */
    bool is_observer_blocked;

    atomic_bool is_stalled; /* True while the stream's log file cannot be tailed. */

    /* The following fields are used only by the committing thread. */
    StreamState staged_state;
    bool is_dirty;
    uint64_t erased_end_offset;

    /* The following fields are protected by Streams.observer_lock. */
    bool is_resumed;
    uint64_t observed_end_offset;
};

struct Streams {
    StreamConfig config;
    size_t memory_limit_bytes;
    /* The streams database, or nullptr if the site has no streams and accepts none. */
    Store *store;
    LruCache *cache;
    StreamObserver observer;
    /* The mutex that is held while an observer callback runs. Must be acquired before `lock`. */
    pthread_mutex_t observer_lock;

    pthread_mutex_t lock;
    /* The condition variable that is broadcast after each commit and on shutdown. */
    pthread_cond_t changed_condition;
    GHashTable *streams_by_name;
    /* Removed streams, which other threads may still reference. */
    GPtrArray *removed_streams;
    GPtrArray *pending_appends; /* The PendingAppend entries for the next commit. */
    bool is_committing, is_stopping;
    uint64_t n_commits;
    size_t pending_bytes;

    /* True if expired events were deleted but remain in SQLite's write-ahead log. */
    atomic_bool needs_checkpoint;
};

/*
 * Opens the site's streams. `state_directory` is not modified unless the site has or accepts
 * streams.
 */
[[nodiscard]] Streams *streams_open(ConfigFile *file, const char *state_directory,
                                    size_t memory_limit_bytes, GError **error);
void streams_free(Streams *streams);

/*
 * Returns the stream `name`, creating it if necessary. Fails if max-streams is reached. The caller
 * must hold the lock.
 */
Stream *registry_get_or_create_stream(Streams *streams, const char *name, GError **error);

/*
 * Unregisters the name of `stream`. If `next_secret` is not nullptr, an empty stream replaces it.
 * The caller must hold the lock.
 */
void registry_remove_stream(Stream *stream, const char *next_secret);

/*
 * Returns whether appends must be rejected until the observer releases more baskets. The caller
 * must hold the lock.
 */
bool registry_is_observer_lagging(const Stream *stream);

/*
 * Returns whether the observer is lagging or still holds expired events. The caller must hold the
 * lock.
 */
bool registry_is_release_overdue(const Stream *stream);

/* Sleeps for `duration_us` or until shutdown. Returns false on shutdown. */
bool registry_sleep(Streams *streams, int64_t duration_us);
