/* common/mining/graphs/graph_query.h: executes a graph query. */
#pragma once

#include "common/protocol/round.h"
#include "common/query/hierarchy.h"
#include "common/query/query_result.h"

/*
 * Adds the patterns, the threshold and notes to `result`. The query and the sites of `result` must
 * already be set.
 */
bool graph_query_execute(QueryResult *result, SiteGroup *group, const Hierarchy *hierarchy,
                         GError **error);
