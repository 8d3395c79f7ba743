/* common/mining/sequences/sequence_collector.h: stores the patterns of a search in a result. */
#pragma once

#include "common/protocol/round.h"
#include "common/query/query_result.h"

/*
 * Searches the sites of `group` for the patterns of `query`, which may differ from `result->query`,
 * and replaces the patterns of `result` with them, unranked.
 */
bool sequence_collector_run(QueryResult *result, const Query *query, SiteGroup *group,
                            GError **error);
