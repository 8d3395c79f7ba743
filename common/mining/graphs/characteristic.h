/*
 * common/mining/graphs/characteristic.h: mines the patterns that characterize a category of graphs.
 */
#pragma once

#include "common/mining/graphs/graph_setup.h"
#include "common/query/query_result.h"

/*
 * Adds the characteristic patterns to `result`. Takes ownership of `categories`, and overrides the
 * threshold of `search`. On failure, records the error in `result->budget`, which cancels the job.
 */
bool characteristic_mine_patterns(QueryResult *result, SiteGroup *group, GraphSearch search,
                                  Categories *categories);
