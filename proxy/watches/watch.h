/* proxy/watches/watch.h: a continuous query and its state, in memory and in watches.db. */
#pragma once

#include <pthread.h>

#include "proxy/watches/window_patterns.h"

/*
 * A watch as a client specifies it. `upper_threshold`, `lower_threshold` and `false_alarm_rate` may
 * be nullptr.
 */
typedef struct {
    const char *user, *name, *dataset;
    const Query *query;
    /* The number of new baskets between reports, or zero to report every change. */
    int64_t report_interval;
    const char *upper_threshold, *lower_threshold, *false_alarm_rate;
} WatchSpec;

/* The parts of a watch's state that persist across restarts. */
typedef enum {
    WATCH_STATE_REPORTED, /* The window's patterns at the last report. */
    /*
     * The window's patterns at the report before the last, which are the baseline of the last
     * report.
     */
    WATCH_STATE_PREVIOUS,
    /*
     * The patterns whose counts violate a threshold. Each entry stores an Alarm instead of a count.
     */
    WATCH_STATE_ALARMS,
    N_WATCH_STATE_SLOTS
} WatchStateSlot;

typedef enum { ALARM_NONE, ALARM_ABOVE, ALARM_BELOW } Alarm;

/* A reference-counted watch. */
typedef struct {
    int64_t id;
    char *user, *name, *dataset;
    Query *query;
    int64_t report_interval;
    Fraction upper_threshold, lower_threshold, false_alarm_rate;

    pthread_mutex_t lock;            /* Protects all fields below. */
    pthread_cond_t update_condition; /* Signalled after an update or a failure. */
    /* The latest patterns, or nullptr before the first update since the proxy started. */
    WindowPatterns *current_patterns;
    WindowPatterns *state_slots[N_WATCH_STATE_SLOTS];
    GBytes *packed_progress; /* The progress as stored on disk, or nullptr. */
    /* Monotonic time at which `packed_progress` was last written to disk. */
    int64_t progress_written_us;
    /*
     * `update_count` counts all successful updates, and `mining_count` counts those that mined the
     * entire window.
     */
    uint64_t update_count, mining_count;
    int64_t updated_us;
    GError *failure;
    /*
     * Generation counter that watch_reset_state() increments, so that updates in progress are
     * discarded.
     */
    unsigned epoch;
    unsigned failure_epoch; /* The epoch in which `failure` last occurred. */
    bool is_removed;
} Watch;

/* Validates `spec` and creates a watch. Fails with ERROR_BAD_REQUEST. */
[[nodiscard]] Watch *watch_new(const WatchSpec *spec, GError **error);
Watch *watch_ref(Watch *watch);
void watch_unref(Watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watch, watch_unref)

/* Returns the query and the watch options in command-line syntax. Free it with g_free(). */
char *watch_format_line(const Watch *watch);

/* Returns the epoch of `watch`. The caller must not hold `watch->lock`. */
unsigned watch_get_epoch(Watch *watch);

/*
 * Discards the patterns and progress of `watch` and increments its epoch. The caller must hold
 * `watch->lock`.
 */
void watch_reset_state(Watch *watch);

/* Appends all stored watches, with their state, to `watches`. */
bool watch_read_all(Transaction *transaction, GPtrArray *watches, GError **error);

/* Inserts `watch` and sets its id. */
void watch_insert(Transaction *transaction, Watch *watch);
void watch_delete(Transaction *transaction, const Watch *watch);

void watch_write_state(Transaction *transaction, const Watch *watch, WatchStateSlot slot,
                       const WindowPatterns *patterns);

void watch_write_progress(Transaction *transaction, const Watch *watch, GBytes *packed_progress);

/*
 * Moves WATCH_STATE_REPORTED to WATCH_STATE_PREVIOUS and stores `patterns` as the reported window.
 */
void watch_write_report(Transaction *transaction, const Watch *watch,
                        const WindowPatterns *patterns);
void watch_erase_dataset_state(Transaction *transaction, const char *dataset);
