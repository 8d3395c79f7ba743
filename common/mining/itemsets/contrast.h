/*
 * common/mining/itemsets/contrast.h: per-site counts, and the itemsets that are over-represented at
 * one site.
 */
#pragma once

#include "common/mining/itemsets/site_count_table.h"
#include "common/query/miner.h"

/*
 * Counts each pattern of `result` at every site, reusing the counts of `table` unless it is
 * nullptr. On failure, records the error in `result->budget`, which cancels the job.
 */
bool contrast_count_sites(QueryResult *result, Miner *miner, const SiteCountTable *table);

/*
 * Returns the contrast of itemset `index` at the query's contrast site or, if the query names no
 * site, at the site where the itemset is most significantly over-represented.
 */
Contrast contrast_compute(const QueryResult *result, size_t index);

/*
 * Returns the sort key of the contrast of an itemset with the total `count` and the per-site
 * `site_counts`. Ascending keys are in rank order, and UINT64_MAX denotes no contrast.
 */
uint64_t contrast_get_rank_key(const QueryResult *result, uint32_t count,
                               const uint32_t *site_counts);

/*
 * Retains the itemsets that are over-represented at their site, sorted by descending chi-square and
 * then in the default order.
 */
bool contrast_rank(QueryResult *result, unsigned n_threads);
