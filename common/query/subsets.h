/*
 * common/query/subsets.h: looks up the counts of subsets of mined itemsets.
 *
 * The result of an unconstrained search contains all subsets. After a constrained or closed search,
 * some subsets are missing; they are collected, counted at the sites, and appended to the itemset
 * list.
 */
#pragma once

#include "common/base/parallel.h"
#include "common/query/itemset_index.h"
#include "common/query/miner.h"

/* One thread's subset lookup state, valid during one call of a SubsetVisitor. */
typedef struct {
    const ItemsetIndex *index;
    unsigned worker;
    ItemsetList *missing_subsets;
    bool has_missing_subset;
} SubsetFinder;

/*
 * Returns the index slot of the subset `items`. If the subset is not indexed, returns nullptr, and
 * the current itemset will be visited again once the subset is counted.
 */
static inline const IndexSlot *subsets_find_slot(SubsetFinder *finder, uint64_t hash,
                                                 const uint32_t *items, uint32_t size)
{
    const IndexSlot *slot = itemset_index_find(finder->index, hash, items, size);
    if (G_UNLIKELY(slot == nullptr)) {
        finder->has_missing_subset = true;
        itemset_list_add(finder->missing_subsets, items, size, 0);
    }
    return slot;
}

/*
 * Callback for the itemset at `itemset_index`. The callback must have no side effects if a lookup
 * has set `finder->has_missing_subset`.
 */
typedef void (*SubsetVisitor)(void *context, uint32_t itemset_index, SubsetFinder *finder);

/*
 * Calls `visit` for each itemset currently in `list`, from several threads, and repeats the call
 * for an itemset until none of its subsets is missing. `list` may grow between calls. On failure,
 * records the error in `miner->budget`, which cancels the job.
 */
bool subsets_visit_itemsets(ItemsetList *list, const Dictionary *items, Miner *miner,
                            SubsetVisitor visit, void *context);
