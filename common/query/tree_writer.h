/*
 * common/query/tree_writer.h: encodes a miner's itemsets as tree blocks. Each thread has its own
 * writer.
 */
#pragma once

#include "common/base/arena.h"
#include "common/query/tree.h"

/*
 * A node of the itemset tree. The node is either reported with a count or only part of the path to
 * other nodes.
 */
typedef struct PathNode {
    const struct PathNode *parent;
    /* The `n_fixed` fixed items, followed by the `n_optional_items` optional items. */
    const uint32_t *items;
    uint32_t n_fixed, n_optional_items;
    uint32_t depth;
    /* The numbers of fixed and optional items in this node and all its ancestors. */
    uint32_t n_path_fixed, n_path_optional;
} PathNode;

/* The state that the writers of one search share. */
typedef struct {
    TreeSink *sink;
    Budget *budget;
    SizeRange sizes;
    /*
     * If all subsets of a reported itemset are reported too, the number of items that every itemset
     * must contain; otherwise -1.
     */
    int64_t required_size;
    _Atomic uint64_t n_itemsets;
} TreeOutput;

typedef struct {
    TreeOutput *output;
    unsigned worker;
    Buffer block;
    size_t block_bytes;
    /*
     * The nodes on the current path, by depth. Matches the path stack of a TreeCursor that reads
     * the block.
     */
    const PathNode **path;
    size_t path_capacity;
    uint32_t depth;
    uint32_t max_size;
    /*
     * The number of itemsets in `block`. The block is flushed when this count reaches
     * SATURATED_COUNT.
     */
    uint64_t n_itemsets;
} TreeWriter;

void tree_writer_init(TreeWriter *writer, TreeOutput *output, unsigned worker);
void tree_writer_clear(TreeWriter *writer);

/*
 * Truncates the writer's current path to `depth` nodes. Nodes are identified by address, so call
 * this before reusing the memory of a node at `depth` or deeper.
 */
static inline void tree_writer_truncate_path(TreeWriter *writer, uint32_t depth)
{
    writer->depth = MIN(writer->depth, depth);
}

/*
 * Writes the itemsets of `node` with `count`. On failure, records the error in
 * `writer->output->budget`, which cancels the job.
 */
void tree_writer_add_node(TreeWriter *writer, const PathNode *node, uint32_t count);

/* Writes each element of `items` as a leaf node under `parent`. */
void tree_writer_add_leaves(TreeWriter *writer, const PathNode *parent, const uint32_t *items,
                            const uint32_t *counts, uint32_t n_items);

/*
 * Writes, under `parent`, the subsets of `items` whose bits are set in `mask`. `counts` is indexed
 * by subset.
 */
void tree_writer_add_lattice(TreeWriter *writer, const PathNode *parent, const uint32_t *items,
                             uint32_t n_items, uint64_t mask, const uint32_t *counts);

/* Passes the buffered block to the sink. */
void tree_writer_flush(TreeWriter *writer);
