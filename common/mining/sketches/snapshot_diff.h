/* common/mining/sketches/snapshot_diff.h: the baskets of one snapshot that are not in another. */
#pragma once

#include "common/dataset/snapshot.h"

/*
 * Returns the baskets of `snapshot` that are not in `excluded_snapshot`. Baskets are identical if
 * they are in the same segment or at the same stream position. Equal baskets from different reads
 * of a source are distinct, so they count as having left and entered. The baskets of shared
 * segments are not scanned.
 */
Snapshot *snapshot_diff_subtract(const Snapshot *snapshot, const Snapshot *excluded_snapshot,
                                 Budget *budget, GError **error);

/*
 * Replaces `*left` and `*right` with snapshots that omit each pair of equal baskets, one from each.
 * Baskets are compared by a randomly keyed 64-bit hash of their items and timestamp.
 */
bool snapshot_diff_remove_equal_baskets(Snapshot **left, Snapshot **right, Budget *budget,
                                        GError **error);

/* Returns the position of the last basket in a stream window, or zero for any other snapshot. */
uint64_t snapshot_diff_get_last_position(const Snapshot *snapshot);

/* Returns the baskets of `snapshot` after the stream `position`. */
Snapshot *snapshot_diff_select_after(const Snapshot *snapshot, uint64_t position, Budget *budget,
                                     GError **error);
