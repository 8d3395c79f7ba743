/* proxy/cache/tree_filter.h: filters an itemset tree without enumerating its itemsets. */
#pragma once

#include "common/query/miner.h"

/*
 * Fills `sink` with the itemsets of `tree` that satisfy the count, size and item constraints of
 * `search`, in time linear in the tree's size in bytes. `search->kind` matters only for
 * KIND_GENERATORS, which omits perfect extensions. On failure, records the error in `budget`, which
 * cancels the job.
 */
bool tree_filter_apply(const Tree *tree, const Dictionary *items, const SearchSpec *search,
                       TreeSink *sink, unsigned threads, Budget *budget, uint64_t *n_itemsets);

/*
 * Fills `sink` with the itemsets of `list` that satisfy the count and size constraints of `search`.
 */
bool tree_filter_list(const ItemsetList *list, const Dictionary *items, const SearchSpec *search,
                      TreeSink *sink, Budget *budget, uint64_t *n_itemsets);

/* Estimates the fraction of `tree` that meets `min_count` by sampling a few blocks. */
double tree_filter_estimate_fraction(const Tree *tree, uint32_t n_items, uint32_t min_count,
                                     Budget *budget);
