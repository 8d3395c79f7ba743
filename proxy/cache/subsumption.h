/*
 * proxy/cache/subsumption.h: derives a result from the cached itemsets of a more general query,
 * called the basis.
 *
 * A Miner backed by the basis replaces the sites, and rejects any search that the basis does not
 * cover.
 */
#pragma once

#include "common/query/query_result.h"

/*
 * Returns whether `query` may be derivable from `basis`, by comparing only their options. If false,
 * subsumption_derive_result() would return nullptr.
 */
bool subsumption_can_derive(const Query *basis_query, const Query *query, uint32_t basket_count);

/*
 * Derives the result of `query` from `basis`, an itemset tree of the same data whose mining time
 * was `mining_us`. Returns nullptr if a required count is missing, if mining would be faster, or if
 * `budget` is cancelled or exhausted.
 */
QueryResult *subsumption_derive_result(const QueryResult *basis_result, int64_t mining_us,
                                       const Query *query, Budget *budget);
