/*
 * common/query/tree.h: a compact prefix tree of itemsets, in independent blocks of bytes.
 *
 * A node adds fixed items and optional items to those of its parent. An optional item occurs in
 * every basket of the node (a perfect extension), so the node represents its fixed items together
 * with each subset of the optional items on its path, all with one count.
 *
 * A block is a sequence of varint records. Each starts with `depth * 4 + type`, where `depth` is
 * the number of preceding nodes that remain as its path:
 *
 *   TREE_ITEM      item, count                     a node with one fixed item
 *   TREE_NODE      fixed, optional, items, count   any node; count 0 marks a path-only node
 *   TREE_LATTICE   k, items, mask, counts          subsets of k items under the path: bit s of
 *                                                  the mask is subset s, and has a count if set
 */
#pragma once

#include <pthread.h>

#include "common/base/arena.h"
#include "common/query/tree_sink.h"

enum { TREE_ITEM, TREE_NODE, TREE_LATTICE, N_TREE_RECORD_TYPES = 4 };
enum { LATTICE_MAX_ITEMS = 6, LATTICE_MAX_SETS = 1 << LATTICE_MAX_ITEMS };

typedef struct {
    uint8_t *data;
    size_t size;
} TreeBlock;

/* A TreeSink that stores its blocks in memory. */
typedef struct Tree {
    TreeSink sink;
    Budget *budget;
    SizeRange sizes;
    Arena arena; /* Owns the data of the blocks, unless `serialized_result` does. */
    Buffer serialized_result;
    TreeBlock *blocks;
    size_t n_blocks, block_capacity;
    /* The number of itemsets in the tree, set by the code that fills the tree. */
    uint64_t n_itemsets;
    pthread_mutex_t lock;
} Tree;

[[nodiscard]] Tree *tree_new(Budget *budget);
void tree_free(Tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

/*
 * Adds `block` without copying its data, which must be owned by `tree`. Returns false if the budget
 * is exhausted. Not thread-safe.
 */
bool tree_add_block(Tree *tree, TreeBlock block);

/* Returns the total size of the blocks of `tree`. */
size_t tree_count_bytes(const Tree *tree);

/* Writes every block of `tree` to `sink`, using `n_threads` threads. */
bool tree_replay(const Tree *tree, const Dictionary *items, TreeSink *sink, unsigned n_threads);
