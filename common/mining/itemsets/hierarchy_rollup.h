/*
 * common/mining/itemsets/hierarchy_rollup.h: rolls up baskets of items into baskets of hierarchy
 * groups.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/query/hierarchy.h"

/*
 * Returns a copy of `snapshot` in which each item is replaced by its group at `level`; an item
 * without a group is unchanged. For HIERARCHY_ALL_LEVELS, adds all groups of each item instead. On
 * failure, records the error in `budget`, which cancels the job.
 */
Snapshot *hierarchy_rollup_apply(const Snapshot *snapshot, const Hierarchy *hierarchy,
                                 uint32_t level, unsigned n_threads, Budget *budget);
