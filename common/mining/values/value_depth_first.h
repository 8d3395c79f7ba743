/* common/mining/values/value_depth_first.h: the high-utility itemset search of one local site. */
#pragma once

#include "common/mining/values/value_node.h"

/*
 * Passes all results below `root`, whose baskets are in `projection`, to the sink of `search`. On
 * failure, records the error in `search->budget`, which cancels the job.
 */
void value_depth_first_mine(ValueSearch *search, ValueNode root, const ValueProjection *projection);
