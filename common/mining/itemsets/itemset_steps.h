/* common/mining/itemsets/itemset_steps.h: the site's handlers of the HANDLER_ITEMSETS steps. */
#pragma once

#include "common/mining/itemsets/site_search.h"
#include "common/protocol/site_data.h"
#include "common/protocol/step_executor.h"

/* Executes `step`. `*search` is nullptr until STEP_PLAN_SEARCH sets it. The caller frees `*search`.
 */
void itemset_steps_run(SiteData *data, SiteSearch **search, Step *step);

/*
 * Reads the required items from `step`, and returns the count of each item among the baskets that
 * contain all required items; see root_projection_count_items().
 */
uint32_t *itemset_steps_count_items(const SiteData *data, ByteReader *step, uint32_t *n_baskets);
