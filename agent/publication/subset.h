/*
 * agent/publication/subset.h: copies selected baskets of a snapshot, without any information about
 * the other baskets.
 */
#pragma once

#include "common/dataset/snapshot.h"

/*
 * Returns a snapshot of the baskets for which `is_selected` (indexed across all parts) is true,
 * with their timestamps and graphs. The result has the bins of `snapshot`, but no notes or display
 * labels. Returns nullptr with `error` set on failure.
 */
[[nodiscard]] Snapshot *subset_copy(const Snapshot *snapshot, const bool *is_selected,
                                    Budget *budget, GError **error);
