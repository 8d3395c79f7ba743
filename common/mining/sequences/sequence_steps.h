/* common/mining/sequences/sequence_steps.h: the site's side of a sequential pattern search. */
#pragma once

#include "common/protocol/site_data.h"
#include "common/protocol/step_executor.h"

/* Implements PatternType.run_step. */
void sequence_steps_run(SiteData *data, void **state, Step *step);

/* Implements PatternType.free_site_state. */
void sequence_steps_free_state(void *state);

/*
 * Returns the index that the last STEP_PLAN_SEQUENCES stored in `state`, which owns the index.
 */
const struct SequenceIndex *sequence_steps_get_index(const void *state);
