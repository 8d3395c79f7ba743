/*
 * common/mining/itemsets/site_count_ranking.h: lists the itemsets of a compact tree in rank order
 * together with their per-site counts, for data with few frequent items.
 */
#pragma once

#include "common/mining/itemsets/site_count_table.h"

/* Returns whether site_count_ranking_list_itemsets() supports the tree that `search` produced. */
bool site_count_ranking_applies(const QueryResult *result, const SearchSpec *search,
                                const Miner *miner);

/*
 * Replaces the tree of `result` with its ranked itemsets or contrasts and their per-site counts.
 * Frees `table`, which must not be indexed yet. `miner` supplies the counts that `table` lacks. On
 * failure, records the error in `result->budget`, which cancels the job.
 */
bool site_count_ranking_list_itemsets(QueryResult *result, SiteCountTable *table, Miner *miner);
