/*
 * common/mining/itemsets/depth_first.h: the complete depth-first search at a single site, used when
 * no counts need to be merged.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/mining/itemsets/prefix_class.h"

/*
 * Mines `snapshot` into the sink of `plan`. Does not support Apriori, which is level-wise. On
 * failure, records the error in the plan's budget, which cancels the job.
 */
void depth_first_mine(const Snapshot *snapshot, Plan *plan);
