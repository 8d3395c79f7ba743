/* common/mining/values/value_rounds.h: the high-utility itemset search in rounds with sites. */
#pragma once

#include "common/mining/values/value_node.h"
#include "common/protocol/round.h"

/*
 * Passes all results below `root`, which STEP_START_VALUE_SEARCH has created at the sites of
 * `round`, to the sink of `search`. On failure, records the error in `search->budget`, which
 * cancels the job.
 */
void value_rounds_mine(ValueSearch *search, ValueNode root, Round *round);
