/*
 * proxy/cache/margin_search.h: mines a basis slightly below the minimum count of a query. The
 * difference, called the margin, is the count that an uncached itemset can gain in added baskets
 * without becoming frequent, so that an update involves only the changed sites.
 */
#pragma once

#include "common/engine/federation.h"

/*
 * Returns the margin for a search at `min_count` in `n_baskets` baskets, or zero if a margin would
 * cost more than it saves. `has_data_changed` selects a larger margin, for data that has changed
 * since an earlier query.
 */
uint32_t margin_search_compute_margin(uint32_t min_count, uint32_t n_baskets,
                                      bool has_data_changed);

/*
 * Runs the unconstrained `search` with its minimum count lowered by `margin`. If the itemsets
 * become too many to update, the search continues without the margin; the `min_count` of the
 * returned basis is then that of `search`, and its tree contains some itemsets below that count.
 *
 * Returns nullptr on a failure, which is recorded in the federation's budget. Also returns nullptr,
 * without a failure, if the basis approaches the limits of that budget.
 */
[[nodiscard]] QueryResult *margin_search_run(Federation *federation, const SearchSpec *search,
                                             uint32_t margin);
