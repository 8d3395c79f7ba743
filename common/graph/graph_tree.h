/*
 * common/graph/graph_tree.h: a compact tree of patterns, in which each node is its parent plus one
 * edge.
 */
#pragma once

#include "common/graph/pattern_extension.h"

#define GRAPH_NO_PARENT UINT32_MAX

typedef struct {
    uint32_t parent; /* Index of the parent node, which precedes this node, or GRAPH_NO_PARENT. */
    /*
     * The number of graphs that contain the pattern; zero if the node is only an ancestor of
     * reported patterns.
     */
    uint32_t count;
    CodeEdge edge;
} GraphNode;

/* An arc whose labels are ids in the result's dictionary. */
typedef struct {
    uint32_t from, label, to;
    uint32_t is_reversed;
} GraphTreeArc;

typedef struct GraphTree {
    Budget *budget;
    GraphNode *nodes;
    size_t n_nodes, capacity;
    uint64_t n_patterns;
    GraphTreeArc *arcs;
    uint32_t n_arcs;
    /*
     * The following fields are set only in a tree produced directly by a search, and are nullptr
     * where not applicable.
     */
    uint32_t *label_parents; /* The parent of each label, or DICTIONARY_NONE. */
    /* The per-category support counts, with `n_categories` entries for each node. */
    uint32_t *category_counts;
    size_t counts_capacity;
    uint32_t n_categories;
    uint32_t edge_kind_count; /* The number of distinct one-edge patterns that `arcs` can form. */
    uint32_t max_arc_count;   /* The largest number of arcs that start at one vertex label. */
} GraphTree;

[[nodiscard]] GraphTree *graph_tree_new(const ArcTable *table, Budget *budget);
void graph_tree_free(GraphTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GraphTree, graph_tree_free)

/* Scratch storage for one expanded pattern. */
typedef struct {
    uint32_t labels[PATTERN_MAX_VERTICES];
    GraphEdge edges[PATTERN_MAX_EDGES];
} GraphBuffer;

Graph graph_tree_get_pattern(const GraphTree *tree, size_t node, GraphBuffer *scratch);

/*
 * These functions serialize and deserialize a tree. graph_tree_unpack() sets the error flag of `in`
 * unless every node is a connected pattern.
 */
void graph_tree_pack(const GraphTree *tree, Buffer *out);
[[nodiscard]] GraphTree *graph_tree_unpack(ByteReader *in, uint32_t n_labels, Budget *budget);
