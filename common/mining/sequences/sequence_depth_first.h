/*
 * common/mining/sequences/sequence_depth_first.h: the search for all frequent patterns of a single
 * site in this process, without rounds.
 */
#pragma once

#include "common/mining/sequences/sequence_index.h"
#include "common/mining/sequences/sequence_plan.h"

/*
 * Reports the patterns of `plan`, whose kind must be KIND_ALL. On failure, records the error in the
 * plan's budget, which cancels the job.
 */
bool sequence_depth_first_mine(SequencePlan *plan, const SequenceIndex *index);
