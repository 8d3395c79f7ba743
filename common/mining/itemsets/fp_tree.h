/*
 * common/mining/itemsets/fp_tree.h: a projection stored as a prefix tree, for FP-growth.
 *
 * Han, Pei and Yin, "Mining frequent patterns without candidate generation" (2000). Baskets with a
 * common prefix share nodes, which is efficient for dense data. The child projection of a member is
 * its conditional tree; see fp_mask_tree.h for conditional trees of few columns.
 *
 * Each root-to-leaf path is stored as one row, and a node references a row that passes through it,
 * so the ancestors of a node are read sequentially instead of through parent links.
 */
#pragma once

#include "common/mining/itemsets/projection.h"
#include "common/mining/itemsets/rows.h"

typedef struct {
    /* The offset of the first path through the node. All paths through a node are adjacent. */
    uint32_t path_offset;
    uint32_t count;
} FpNode;

/* The tree of one partition of the baskets. Parts can be built concurrently. */
typedef struct {
    Rows paths;       /* The distinct rows, in lexicographic order. */
    uint32_t *starts; /* Offset of each column's nodes in `nodes`, followed by the end offset. */
    FpNode *nodes;
} FpTreePart;

/* Builds the tree of `rows` in `arena`. Returns false if the budget is exhausted. */
bool fp_tree_build_part(FpTreePart *part, const Rows *rows, uint32_t n_columns, Arena *arena);

/* Creates a projection that borrows `parts`. */
const Projection *fp_tree_new(const FpTreePart *parts, size_t n_parts, uint32_t n_columns,
                              Arena *arena);
