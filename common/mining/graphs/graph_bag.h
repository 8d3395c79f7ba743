/*
 * common/mining/graphs/graph_bag.h: a multiset of graphs as edge lists, in which one weighted graph
 * can represent many identical ones.
 */
#pragma once

#include "common/base/prefetch.h"
#include "common/graph/arcs.h"

/* An edge and its type. Undirected edges run from the lesser label to the greater. */
typedef struct {
    uint32_t from, to, type;
} TypedEdge;

typedef struct {
    TypedEdge *edges;
    size_t *starts; /* Offset of each graph in `edges`, followed by the end offset. */
    /* `width` weights per graph, one per category; nullptr if every graph has weight 1. */
    uint32_t *weights;
    uint32_t n_graphs, max_vertices, width;
} GraphBag;

void graph_bag_clear(GraphBag *bag);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GraphBag, graph_bag_clear)

static inline void graph_bag_add_weights(const GraphBag *bag, uint32_t graph, uint32_t *sums)
{
    for (uint32_t c = 0; c < bag->width; c++)
        sums[c] += bag->weights != nullptr ? bag->weights[(size_t)graph * bag->width + c] : 1;
}

/*
 * Prefetches the edges of upcoming graphs during an iteration over graph ids. `graphs` points to
 * the current id, and `n_remaining` is the number of ids from there to the end.
 */
static inline void graph_bag_prefetch(const GraphBag *bag, const uint32_t *graphs,
                                      size_t n_remaining)
{
    enum { PREFETCH_DISTANCE = 4, OFFSET_PREFETCH_DISTANCE = 8, PREFETCH_BYTES = 384 };
    if (n_remaining <= OFFSET_PREFETCH_DISTANCE)
        return;
    __builtin_prefetch(&bag->starts[graphs[OFFSET_PREFETCH_DISTANCE]]);
    prefetch_bytes(bag->edges + bag->starts[graphs[PREFETCH_DISTANCE]], PREFETCH_BYTES);
}

/* A subset of the graphs and edge types of a bag. */
typedef struct {
    const GraphBag *bag;
    const uint32_t *graphs; /* The selected graph ids, or nullptr for all graphs. */
    size_t n_graphs;
    const uint32_t *arcs; /* The arc of each edge type, or ARC_NONE to omit the type. */
} GraphBagSubset;

/*
 * Builds `merged_bag` from `subset`, with arcs as edge types and most isomorphic graphs merged into
 * one weighted graph. On failure, records the error in `budget`, which cancels the job.
 */
bool graph_bag_merge(const GraphBagSubset *subset, const ArcTable *table, unsigned n_threads,
                     GraphBag *merged_bag, Budget *budget);
