/*
 * proxy/sites/removal_tracker.h: detects queries that overlap a removal of data. Thread-safe.
 *
 * A site deletes a dataset before the proxy's site registry does, and erases a stream in several
 * commits. A query that may have read such an intermediate state is retried, like the reader of a
 * seqlock.
 */
#pragma once

#include "common/base/budget.h"

typedef enum {
    /* A removal during which a concurrent query either fails or returns a correct result. */
    REMOVAL_ATOMIC,
    /*
     * A removal in several commits, during which a concurrent query may count part of the removed
     * data.
     */
    REMOVAL_INCREMENTAL,
    REMOVAL_KIND_COUNT,
} RemovalKind;

typedef struct RemovalTracker RemovalTracker;

/* Creates a RemovalTracker, which the caller frees with g_free(). */
[[nodiscard]] RemovalTracker *removal_tracker_new(void);

/*
 * removal_tracker_begin() must be called before the removal request is sent to the site, and
 * removal_tracker_end() after the purge has finished.
 */
void removal_tracker_begin(RemovalTracker *tracker, const char *dataset, RemovalKind kind);
void removal_tracker_end(RemovalTracker *tracker, const char *dataset, RemovalKind kind);

/* A snapshot of the number of completed removals of each kind. The fields are private. */
typedef struct {
    const struct RemovalCounters *counters;
    uint64_t end_counts[REMOVAL_KIND_COUNT];
    unsigned retry_count;
} RemovalCheckpoint;

/*
 * Returns the current removal counts of `dataset`, or of all datasets if `dataset` is nullptr. Must
 * be called before `dataset` is looked up in the site registry.
 */
RemovalCheckpoint removal_tracker_get_checkpoint(const RemovalTracker *tracker,
                                                 const char *dataset);

/*
 * Returns whether a removal of `kind` was in progress at any time since `checkpoint` was read.
 * False positives are possible.
 */
bool removal_checkpoint_has_overlap(RemovalCheckpoint checkpoint, RemovalKind kind);

/*
 * Returns whether the outcome of a query that began at `checkpoint` must be discarded. If so, first
 * waits until the overlapping removals have ended or `budget` is cancelled.
 */
[[nodiscard]] bool removal_checkpoint_wait_for_retry(RemovalCheckpoint checkpoint, bool has_failed,
                                                     const Budget *budget);

constexpr unsigned REMOVAL_MAX_RETRY_COUNT = 100;

/*
 * Returns whether to repeat the query that began at `checkpoint` and whose outcome is `*error`;
 * `error` must not be nullptr. If so, waits for the removals, clears `*error` and renews
 * `checkpoint`. If the outcome must be discarded but `budget` is cancelled or
 * REMOVAL_MAX_RETRY_COUNT is reached, returns false with the stop reason or ERROR_BUSY in `*error`.
 */
[[nodiscard]] bool removal_checkpoint_prepare_retry(RemovalCheckpoint *checkpoint,
                                                    const Budget *budget, GError **error);
