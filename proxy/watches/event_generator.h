/*
 * proxy/watches/event_generator.h: generates events from a watch's new patterns and persists its
 * state.
 */
#pragma once

#include "proxy/watches/watch.h"
#include "proxy/watches/watch_progress.h"

typedef struct {
    WindowPatterns *patterns;
    WatchProgress *progress; /* The watch's progress, including this update. */
    GArray *site_drifts;     /* The drift detected in this update, as an array of SiteDrift. */
    bool was_mined;
    const char *save_note; /* Note that names the saved version, or nullptr. */
    /* The watch's epoch (generation counter), read before the requests to the sites were sent. */
    unsigned epoch;
} WatchUpdate;

/*
 * Returns whether `watch` has a save target and the next update must save its result as a new
 * version.
 */
bool event_generator_will_save(Watch *watch, uint64_t unreported_basket_count,
                               uint32_t basket_count);

/*
 * Generates the events for `update`, and writes them and the state of `watch` in one transaction.
 */
bool event_generator_update(Watch *watch, EventLog *events, const WatchUpdate *update,
                            GError **error);

/*
 * Records `failure` in `watch`. Only the first of consecutive failures becomes an event. `epoch` is
 * the watch's epoch from before the sites were contacted; the failure is ignored if the epoch has
 * changed.
 */
void event_generator_report_error(Watch *watch, EventLog *events, unsigned epoch,
                                  const GError *failure);
