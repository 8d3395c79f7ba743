/*
 * agent/streams/stream.h: a site's streams, and the baskets that they retain.
 *
 * The baskets of a stream have consecutive sequence numbers from zero, in commit order. Each has a
 * timestamp: its event time, or else its arrival time. All functions are thread-safe.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/query/query.h"

typedef struct Streams Streams;

/*
 * A stream, valid for the lifetime of the owning Streams. A removed stream is empty, and a new
 * stream may reuse its name.
 */
typedef struct Stream Stream;

/* Returns the stream `name`, or nullptr if the site has none. */
Stream *streams_find(Streams *streams, const char *name);

/* Returns an array of borrowed Stream pointers, sorted by name. The caller frees only the array. */
GPtrArray *streams_list(Streams *streams);

/*
 * Returns whether sampled baskets of the stream `name` may be stored beyond their retention period.
 */
bool streams_is_sample_allowed(const Streams *streams, const char *name);

const char *stream_get_name(const Stream *stream);

/* The sequence numbers from `first` up to but not including `end`. */
typedef struct {
    uint64_t first, end;
} SequenceRange;

typedef struct {
    SequenceRange retained_range;
    /* The latest timestamp of any basket so far, or INT64_MIN if there is none. */
    int64_t newest_us;
    /* The latest timestamp of any basket dropped by retention, or INT64_MIN if there is none. */
    int64_t latest_dropped_us;
    uint64_t size_bytes;
    /* Numbers of discarded events, by cause. */
    uint64_t n_filtered, n_late, n_overload_dropped, n_invalid;
    /*
     * A hash chain over all batches appended since streams.db was migrated to format 2, or zero if
     * there are none.
     */
    uint64_t content_digest;
} StreamState;

#define STREAM_EMPTY ((StreamState){.newest_us = INT64_MIN, .latest_dropped_us = INT64_MIN})

/*
 * Returns the reference time for event ages. It is capped at the wall clock, so that one event with
 * a future timestamp cannot expire all others.
 */
static inline int64_t stream_get_current_time_us(const StreamState *state)
{
    return MIN(state->newest_us, g_get_real_time());
}

/* Returns the state as of the last commit, without disk I/O. */
StreamState stream_get_state(Stream *stream);

/*
 * Returns the baskets in the window and time range of `query`, or all retained baskets if `query`
 * is nullptr. A period that window_resolve() has not resolved yet ends at this stream's newest
 * basket. `state` is optional, and receives the state that the snapshot reflects. Fails if the
 * window includes baskets that retention has dropped. Batches are shared with other snapshots; only
 * the two boundary batches are copied.
 */
Snapshot *stream_read_window(Stream *stream, const Query *query, Budget *budget, StreamState *state,
                             GError **error);

/* Callbacks that receive every basket of every stream once, in order, after its commit. */
typedef struct {
    /*
     * Returns the sequence number from which the observer resumes. Called for each stream before
     * its first batch.
     */
    uint64_t (*get_resume_offset)(void *context, Stream *stream);
    /*
     * Receives a batch. `first` is the sequence number of its first basket. The callback may retain
     * a reference to `baskets`.
     */
    void (*on_batch)(void *context, Stream *stream, uint64_t first, Segment *baskets);
    /*
     * Callback that notifies the observer to call stream_release_batches(). Called at least once
     * per second while a release is overdue and `stream` has no new baskets.
     */
    void (*on_release_timeout)(void *context, Stream *stream);
    /*
     * Deletes the observer's data for a stream that is being removed. Never runs concurrently with
     * the other callbacks.
     */
    bool (*remove_stream)(void *context, const char *name, GError **error);
    void *context;
} StreamObserver;

/*
 * Sets the single observer of `streams`. Must be called before the stream threads start. The
 * observer runs on a separate thread, so senders are not delayed. Baskets from the sequence number
 * returned by `get_resume_offset` onward are not erased until stream_release_batches() advances
 * that number or a corrupt batch blocks the observer.
 */
void streams_set_observer(Streams *streams, StreamObserver observer);

/*
 * Fails if the observer cannot advance, for example because the next batch of `stream` is corrupt.
 */
[[nodiscard]] bool stream_check_observer(Stream *stream, GError **error);

/* Declares that the observer will not resume from before `end`, even after a crash. */
void stream_release_batches(Stream *stream, uint64_t end);
