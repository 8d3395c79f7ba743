/* agent/streams/windows.h: stream read operations other than the snapshots declared in stream.h. */
#pragma once

#include "agent/streams/stream.h"
#include "common/events/aggregate.h"

/*
 * Returns a version string that changes whenever the stream's baskets change. Free it with
 * g_free().
 */
char *stream_format_version(const Stream *stream, const StreamState *state);

bool stream_folds_case(const Stream *stream);

/*
 * Counts the distinct items of all retained baskets, reading only the batches' item dictionaries.
 */
bool stream_count_items(Stream *stream, Budget *budget, StreamState *state, uint64_t *n_items,
                        GError **error);

/*
 * Returns the baskets from sequence number `first` onward in the oldest stored batch that contains
 * such baskets, even if retention has dropped that batch. Unless `first` is 0, basket `first` must
 * still be stored. On failure, sets `is_corrupt` to true for corruption and to false for a
 * transient error.
 */
Segment *stream_read_next_batch(Stream *stream, uint64_t first, Budget *budget, bool *is_corrupt,
                                GError **error);

typedef struct {
    const char *field; /* The field to aggregate, or nullptr to count events. */
    bool is_grouped_by_key;
    /* Length of each period, or zero to treat the entire window as one period. */
    int64_t period_us;
} AggregateSpec;

/* Adds the events in the window of `query` to `aggregate`. */
bool stream_aggregate(Stream *stream, const Query *query, const AggregateSpec *spec,
                      Aggregate *aggregate, Budget *budget, GError **error);

/*
 * Sets `error` to ERROR_BAD_REQUEST for a window that includes baskets dropped by retention, and
 * returns false.
 */
bool stream_reject_dropped_range(GError **error);

/*
 * A consistent read view of a stream, unaffected by later appends and retention. Not thread-safe.
 */
typedef struct StreamView StreamView;

[[nodiscard]] StreamView *stream_view_new(Stream *stream, Budget *budget);
void stream_view_free(StreamView *view);

/*
 * Returns the stream state of `view`, or nullptr with `error` set if the state could not be read.
 */
const StreamState *stream_view_get_state(const StreamView *view, GError **error);

/*
 * Selects the events that subsequent reads of `view` return: the blocks of `block_size` events in
 * `range` for which `selected_blocks` is true, or all blocks if `selected_blocks` is nullptr.
 * Returns the BatchMetadata of the batches that overlap `range`, valid until the next selection, or
 * nullptr with `error` set.
 */
const GArray *stream_view_select_blocks(StreamView *view, SequenceRange range, uint64_t block_size,
                                        const bool *selected_blocks, GError **error);

/*
 * Returns a snapshot of the selected events, which the caller releases with snapshot_unref(), or
 * nullptr with `error` set.
 */
[[nodiscard]] Snapshot *stream_view_read_snapshot(StreamView *view, GError **error);
[[nodiscard]] bool stream_view_count_items(StreamView *view, uint64_t *item_count, GError **error);

typedef struct {
    uint64_t sequence;
    int64_t time_us;
    const Dictionary *keys;
    uint32_t key;   /* The id of the event's key in `keys`, or EVENT_NO_KEY. */
    bool has_value; /* False if the event lacks the requested field. */
    double value;   /* The value of the requested field, or zero if no field was requested. */
} StreamEvent;

/* Callback that receives one `event`. Returns false with `error` set to stop the iteration. */
typedef bool (*StreamVisitor)(void *context, const StreamEvent *event, GError **error);

/* Calls `visit` for each selected event in order. `field` may be nullptr. */
[[nodiscard]] bool stream_view_visit_events(StreamView *view, const char *field,
                                            StreamVisitor visit, void *context, GError **error);
