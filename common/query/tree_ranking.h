/*
 * common/query/tree_ranking.h: enumerates the itemsets of a tree in rank order, in a few passes
 * that each hold only a part of the itemsets in memory.
 */
#pragma once

#include "common/query/itemset_list.h"

typedef struct TreeRanking TreeRanking;

/*
 * Prepares the ranking of the borrowed `tree`, whose item ids are below `n_items`. On failure, the
 * tree_ranking functions record the error in `tree->budget`, which cancels the job.
 */
[[nodiscard]] TreeRanking *tree_ranking_new(const Tree *tree, uint32_t n_items, unsigned n_threads);
void tree_ranking_free(TreeRanking *ranking);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TreeRanking, tree_ranking_free)

/*
 * Sorts the itemsets that follow those of the previous pass, and returns their number. Returns zero
 * after the last itemset, or if the job is stopped.
 */
size_t tree_ranking_run_pass(TreeRanking *ranking);

/*
 * Returns `n_itemsets` itemsets of the current pass from index `start`, or nullptr on failure. The
 * itemsets are valid until the next call with the same `worker`. Workers may call concurrently.
 */
const Itemset *tree_ranking_read(TreeRanking *ranking, unsigned worker, size_t start,
                                 size_t n_itemsets);

/*
 * Returns the first `max_count` itemsets of `tree` in rank order (all if `max_count` is zero), or
 * nullptr on failure. The items are in rank order in memory too, so the list is fast to write.
 */
[[nodiscard]] ItemsetList *tree_ranking_list_itemsets(const Tree *tree, uint32_t n_items,
                                                      size_t max_count, unsigned n_threads);
