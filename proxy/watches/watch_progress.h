/*
 * proxy/watches/watch_progress.h: tracks the baskets that a watch has processed, as a count and as
 * drift state.
 *
 * The progress records an offset in each site's stream. A watch that was reloaded from disk or has
 * missed slides therefore processes only the baskets after those offsets.
 */
#pragma once

#include "proxy/watches/drift.h"

typedef struct {
    /* The number of baskets that have entered the window since the last report. */
    uint64_t unreported_basket_count;
    /* The fields below are private to watch_progress.c. */
    DriftMonitor *drift;
    char *site_names; /* The site names, one per line. */
    GArray *site_offsets;
} WatchProgress;

/*
 * Creates the progress of a watch and takes ownership of `drift`, which must be unused. `packed` is
 * the output of watch_progress_pack() to restore, or nullptr.
 */
[[nodiscard]] WatchProgress *watch_progress_new(DriftMonitor *drift, GBytes *packed);
void watch_progress_free(WatchProgress *progress);

/*
 * Processes the new baskets of `window_delta` and appends to `site_drifts` as drift_update() does.
 * `is_contiguous` means that `window_delta` starts at the offsets in `progress`. On failure,
 * records the error in the federation's budget, which cancels the job, and leaves `progress`
 * invalid.
 */
bool watch_progress_advance(WatchProgress *progress, const WindowPatterns *patterns,
                            WindowDelta *window_delta, bool is_contiguous, GArray *site_drifts);

/* Returns the serialized `progress`, or nullptr if `budget` is cancelled or exhausted. */
GBytes *watch_progress_pack(const WatchProgress *progress, Budget *budget);
