/*
 * common/mining/itemsets/level_wise.h: the level-wise search across sites: the sites count, and the
 * coordinator sums and prunes.
 */
#pragma once

#include "common/mining/itemsets/prefix_class.h"
#include "common/protocol/round.h"

/*
 * Mines into the sink of `plan`, with one independent sequence of rounds per thread. On failure,
 * records the error in `group->budget`, which cancels the job.
 */
void level_wise_mine(SiteGroup *group, Plan *plan);
