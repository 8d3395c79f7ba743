/* common/mining/graphs/graph_steps.h: the site's handlers of the graph mining steps. */
#pragma once

#include "common/protocol/site_data.h"
#include "common/protocol/step_executor.h"

/* These functions implement PatternType.run_step and PatternType.free_site_state. */
void graph_steps_run(SiteData *data, void **site_state, Step *step);
void graph_steps_free_state(void *site_state);
