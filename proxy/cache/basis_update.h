/*
 * proxy/cache/basis_update.h: updates a basis (see subsumption.h) to the sites' current data, by
 * counting the baskets that were added or removed since it was mined.
 */
#pragma once

#include "common/engine/federation.h"

/* Returns whether every site of `federation` is open and permits updates. */
bool basis_update_check_sites(Federation *federation);

/*
 * Returns whether updating `basis`, which took `mining_time_us` to mine, is estimated to be faster
 * than mining a query that needs the whole basis if `uses_whole_basis`, or else a part of it.
 */
bool basis_update_is_cheaper(const QueryResult *basis, int64_t mining_time_us,
                             bool uses_whole_basis);

/* Returns whether `query` needs nearly all itemsets with a count of at least `min_count`. */
bool basis_update_uses_whole_basis(const Query *query, uint32_t min_count, uint32_t n_baskets);

/*
 * Asks the sites of `federation` to retain the data from which `basis` has just been mined. On
 * failure, records the error in the federation's budget, which cancels the job.
 */
bool basis_update_retain_data(Federation *federation, const QueryResult *basis);

/*
 * Returns all itemsets of the current data of `federation`, down to the minimum count of `query`
 * or, if it has none, as far as possible. `stale_basis` took `mining_time_us` to mine. Returns
 * nullptr if the query must be mined instead; a failure is also recorded in the federation's
 * budget.
 */
[[nodiscard]] QueryResult *basis_update_apply_delta(Federation *federation,
                                                    const QueryResult *stale_basis,
                                                    int64_t mining_time_us, const Query *query);
