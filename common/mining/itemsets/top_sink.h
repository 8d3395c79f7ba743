/*
 * common/mining/itemsets/top_sink.h: a sink that retains the top K itemsets, and raises the support
 * threshold as higher-ranked itemsets arrive.
 */
#pragma once

#include "common/query/itemset_list.h"
#include "common/query/search_selectors.h"

[[nodiscard]] TreeSink *top_sink_new(size_t max_itemsets, Budget *budget);

/* Makes `sink` ignore the itemsets that violate `selectors`. Call this before the search. */
void top_sink_set_selectors(TreeSink *sink, SearchSelectors selectors);

/*
 * Transfers the ranked list of at most K itemsets to the caller. Must be called after the search
 * has finished.
 */
ItemsetList *top_sink_steal_itemsets(TreeSink *sink);
