/*
 * agent/uploads/snapshot_union.h: the union of a source and its uploads, as one snapshot that
 * shares their baskets.
 */
#pragma once

#include "agent/uploads/upload.h"
#include "common/sources/source.h"

/*
 * Pins the union of `base_pin` and `uploads`. `base_pin` may have no snapshot. All `uploads` must
 * have been read. Does not set the timestamp in `pin`.
 */
bool snapshot_union_pin(const SourcePin *base_pin, const GPtrArray *uploads, Budget *budget,
                        SourcePin *pin, GError **error);

/*
 * Returns whether `snapshot` has the pattern kind, case folding and bins of `member`, so that it is
 * compatible with every valid union that contains `member`.
 */
bool snapshot_union_has_same_layout(const Snapshot *snapshot, const Snapshot *member);
