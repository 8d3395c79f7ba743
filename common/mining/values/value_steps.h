/* common/mining/values/value_steps.h: a site's side of the steps of queries with values. */
#pragma once

#include "common/mining/values/value_projection.h"
#include "common/protocol/site_data.h"
#include "common/protocol/step_executor.h"

/* These functions implement PatternType.run_step and PatternType.free_site_state. */
void value_steps_run(SiteData *data, void **state, Step *step);
void value_steps_free_state(void *state);

/* Returns the indexed root of the last STEP_START_VALUE_SEARCH, which `state` owns. */
const ValueProjection *value_steps_get_root(const void *state);
