/* common/mining/itemsets/masked_rounds.h: the rounds that are specific to a private dataset. */
#pragma once

#include "common/mining/itemsets/plan.h"
#include "common/protocol/round.h"

/*
 * If the sites are private, relays their handshake messages and sets `is_masked`,
 * `max_masked_bytes` and `n_baskets` in `group`. Fails if only some sites are private.
 */
bool masked_rounds_open(SiteGroup *group, GError **error);

/*
 * Finds the frequent items like frequent_items_find(), but from the masked totals of the entire
 * catalog.
 */
bool masked_rounds_find_frequent_items(SiteGroup *group, const SearchSpec *search,
                                       FrequentItems *frequent_items);

/*
 * Returns true if `bytes`, the cost of counting all pairs of `n_items` items, is within the sites'
 * limit. Otherwise records an error that states the cost in `group->budget`, which cancels the job.
 */
bool masked_rounds_check_cost(SiteGroup *group, uint32_t n_items, uint64_t bytes);

/*
 * Returns the names of the items with the `n_indexes` distinct `catalog_indexes`. On failure,
 * records the error in the budget of `round`, which cancels the job.
 */
[[nodiscard]] Dictionary *
masked_rounds_fetch_item_names(Round *round, const uint32_t *catalog_indexes, uint32_t n_indexes);
