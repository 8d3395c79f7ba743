/*
 * common/query/itemset_filter.h: removes the itemsets that a search returns but the query did not
 * request.
 */
#pragma once

#include "common/query/miner.h"

/*
 * Retains in `list` only the generators: itemsets that are less frequent than each of their proper
 * subsets. `list` is the output of `search`.
 */
bool itemset_filter_retain_generators(ItemsetList *list, const Dictionary *items,
                                      const SearchSpec *search, Miner *miner);

/*
 * Removes from each itemset in `list` the groups that are ancestors, in `hierarchy`, of other items
 * in that itemset.
 */
bool itemset_filter_remove_ancestors(ItemsetList *list, const Dictionary *items,
                                     const Hierarchy *hierarchy);

/* Retains the itemsets that satisfy the size bounds and item constraints of `search`. */
bool itemset_filter_apply_constraints(ItemsetList *list, const Dictionary *items,
                                      const SearchSpec *search);

/*
 * Sets `flag` in `item_flags[id]` for each entry of `names` that has an id in `items`. `names` may
 * be nullptr.
 */
void itemset_filter_flag_items(uint8_t *item_flags, const Dictionary *items,
                               const char *const *names, uint8_t flag);
