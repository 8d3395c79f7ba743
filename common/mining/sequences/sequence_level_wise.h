/*
 * common/mining/sequences/sequence_level_wise.h: the search in rounds of STEP_EXTEND_SEQUENCES,
 * whose counts are summed over the sites.
 */
#pragma once

#include "common/mining/sequences/pattern_collector.h"
#include "common/mining/sequences/sequence_plan.h"
#include "common/protocol/round.h"

/*
 * Reports the patterns of `plan`, for which the sites have executed STEP_PLAN_SEQUENCES. If
 * `top_count` is positive, the plan's sink must be a PatternCollector and its kind KIND_ALL, and
 * `plan->min_count` rises to exclude patterns that cannot rank among the first `top_count`. On
 * failure, records the error in the plan's budget, which cancels the job.
 */
bool sequence_level_wise_mine(SequencePlan *plan, SiteGroup *group, uint32_t top_count);
