/*
 * agent/streams/sessionizer.h: groups events that share a key and are close in time into baskets.
 *
 * Open groups are database rows that are updated in the transaction that adds their events, so a
 * crash can neither lose nor duplicate a group.
 */
#pragma once

#include "common/events/batch.h"
#include "common/storage/store.h"

/*
 * Adds the events of `batch` to the open groups of `stream`, and adds the number of events without
 * a key to `n_events_without_key`.
 */
bool sessionizer_add_events(Transaction *transaction, const char *stream, int64_t gap_us,
                            const EventBatch *batch, uint64_t *n_events_without_key, Budget *budget,
                            GError **error);

/*
 * Closes the groups whose last event is before `before_us`, oldest first, up to one full batch.
 * Each group becomes an event with the group's key, its first timestamp and all its items.
 */
EventBatch *sessionizer_close_groups(Transaction *transaction, const char *stream,
                                     int64_t before_us, Budget *budget, GError **error);
