/*
 * common/mining/graphs/condensed_query.h: finds the closed, maximal or most specific graph patterns
 * of a query.
 */
#pragma once

#include "common/mining/graphs/graph_setup.h"
#include "common/query/query_result.h"

/*
 * Sets the patterns of `result` to those at `search.min_count`. On failure, both functions record
 * the error in the budget, which cancels the job.
 */
bool condensed_query_find_patterns(QueryResult *result, SiteGroup *group, GraphSearch search);

/*
 * Lowers the support threshold, at most to `search.min_count`, until `result` has `query->top`
 * patterns. Each iteration selects a threshold that yields a bounded number of frequent patterns.
 */
bool condensed_query_find_top_patterns(QueryResult *result, SiteGroup *group, GraphSearch search);
