/*
 * common/mining/itemsets/fp_mask_tree.h: a conditional FP-tree of at most 64 columns.
 *
 * A node stores its ancestors as one bit mask, which identifies its parent and replaces the
 * traversal to the root. Nodes have no child links, so searches with witnesses use fp_tree.h.
 */
#pragma once

#include "common/mining/itemsets/projection.h"

enum { FP_MASK_TREE_MAX_COLUMNS = 64 };

/* A path from the root of a tree, with one bit for each column on the path. */
typedef struct {
    uint64_t mask;
    uint32_t count;
    uint32_t next_index; /* A list link that fp_mask_tree_new() uses. */
} MaskPath;

/* Builds the tree of `paths` in `arena`. Returns nullptr if the budget is exhausted. */
const Projection *fp_mask_tree_new(const MaskPath *paths, size_t n_paths, uint32_t n_columns,
                                   Arena *arena, Workspace *workspace);

/*
 * Stores in `counts` the count of each subset of the `n_columns` (two to six) columns of `paths`.
 * Returns a mask of the subsets whose count is at least `min_count`.
 */
uint64_t mask_paths_count_lattice(const MaskPath *paths, size_t n_paths, uint32_t n_columns,
                                  uint32_t min_count, uint32_t *counts);
