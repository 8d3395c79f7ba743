/* common/mining/graphs/result_search.h: runs a graph search whose patterns a result receives. */
#pragma once

#include "common/mining/graphs/graph_rounds.h"
#include "common/query/query_result.h"

/*
 * Replaces the patterns of `result` with the tree that `search` finds. `outcome` may be nullptr. On
 * failure, both functions record the error in the budget, which cancels the job.
 */
bool result_search_run(QueryResult *result, SiteGroup *group, const GraphSearch *search,
                       GraphSearchOutcome *outcome);

/* Replaces the tree of `result` with a list of its patterns. */
bool result_search_list_patterns(QueryResult *result, const GraphSearch *search);
