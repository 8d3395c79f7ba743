/*
 * common/mining/values/value_search.h: the coordinator's side of queries with values.
 *
 * On failure, these functions record the error in `group->budget`, which cancels the job.
 */
#pragma once

#include "common/mining/values/value_sink.h"
#include "common/protocol/round.h"
#include "common/query/itemset_list.h"
#include "common/query/query_result.h"

/* Checks that every site has values, and sets `*scale` to the greatest scale among the sites. */
bool value_search_open_sites(SiteGroup *group, unsigned *scale);

/*
 * Finds the itemsets of `result->items` that satisfy `result->query` and `result->min_count`.
 * Passes them to `stream` unless it is nullptr, and otherwise stores them in `result`. Returns the
 * number of itemsets found.
 */
uint64_t value_search_mine(QueryResult *result, SiteGroup *group, unsigned scale,
                           ValueSink *stream);

/* Sets `result->values` to the values of `itemsets`, whose ids refer to `result->items`. */
bool value_search_sum_itemsets(QueryResult *result, SiteGroup *group, unsigned scale,
                               const ItemsetList *itemsets);
