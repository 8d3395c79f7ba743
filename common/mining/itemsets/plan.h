/*
 * common/mining/itemsets/plan.h: builds the root prefix class from a search and its frequent items.
 */
#pragma once

#include "common/mining/itemsets/prefix_class.h"

/* The frequent items among the baskets that contain all required items of a search. */
typedef struct {
    Dictionary *items; /* The item names in lexicographic order. */
    uint32_t *counts;
    uint32_t n_baskets;
} FrequentItems;

void frequent_items_clear(FrequentItems *frequent_items);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FrequentItems, frequent_items_clear)

/*
 * Creates the plan of `search`. Takes ownership of the dictionary of `frequent_items`, starts
 * `sink`, and reports the itemsets whose counts are already known. `root.n_columns` is nonzero if
 * more itemsets must be counted. Returns nullptr if `budget` is exhausted or the job is cancelled.
 */
[[nodiscard]] Plan *plan_new(const SearchSpec *search, FrequentItems *frequent_items,
                             TreeSink *sink, Algorithm algorithm, unsigned n_threads,
                             Budget *budget);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)
