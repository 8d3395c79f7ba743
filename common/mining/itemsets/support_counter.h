/*
 * common/mining/itemsets/support_counter.h: counts the support of specified itemsets, including
 * infrequent ones.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/query/itemset_list.h"

/*
 * Sets the count of each itemset of `list`. The items of each itemset are indexes into `ids`, whose
 * entries are snapshot item ids or DICTIONARY_NONE. The item arrays of the itemsets are
 * overwritten. No itemset may be empty or repeat an item.
 */
bool support_counter_count(const Snapshot *snapshot, const uint32_t *ids, uint32_t n_ids,
                           ItemsetList *list, unsigned n_threads);
