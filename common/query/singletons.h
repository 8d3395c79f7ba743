/* common/query/singletons.h: the list of all one-item sets. */
#pragma once

#include "common/query/itemset_list.h"

/*
 * Returns a list whose element i consists of item i, with a count of zero. The list is incomplete
 * if `budget` is exhausted.
 */
[[nodiscard]] static inline ItemsetList *itemset_list_new_singletons(uint32_t n_items,
                                                                     Budget *budget)
{
    ItemsetList *list = itemset_list_new(budget);
    for (uint32_t item = 0; item < n_items; item++)
        itemset_list_add(list, &item, 1, 0);
    return list;
}
