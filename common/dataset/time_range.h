/* common/dataset/time_range.h: selects the baskets of a snapshot that lie in a time range. */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/query/query.h"

/*
 * Returns the baskets from `start_us` (inclusive) to `end_us` (exclusive), with all labels and
 * notes. Fails with ERROR_BAD_REQUEST if any segment has no time column.
 */
Snapshot *snapshot_select_time_range(const Snapshot *snapshot, int64_t start_us, int64_t end_us,
                                     Budget *budget, GError **error);

/* Fails with ERROR_BAD_REQUEST if `segment` has baskets but no time column. */
[[nodiscard]] bool segment_check_times(const Segment *segment, GError **error);

/*
 * Adds a warning to `range` that `n_baskets_without_time` baskets were excluded for lack of a
 * timestamp, unless `n_baskets_without_time` is zero.
 */
void snapshot_warn_missing_times(Snapshot *range, uint32_t n_baskets_without_time);

/*
 * Returns the baskets in the time range of `query`, or a new reference to `snapshot` if the query
 * has no range.
 */
Snapshot *snapshot_select_for_query(Snapshot *snapshot, const Query *query, Budget *budget,
                                    GError **error);
