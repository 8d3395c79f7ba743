/*
 * common/mining/graphs/graph_index.h: a site's graphs, reduced to their frequent edges and indexed
 * for matching.
 */
#pragma once

#include "common/base/arena.h"
#include "common/graph/arcs.h"
#include "common/mining/graphs/graph_bag.h"

/*
 * A graph with at most this many vertices and few edge types also stores its adjacency as bit sets.
 */
enum { MAX_BITSET_VERTICES = 256 };

typedef struct {
    uint32_t arc, vertex;
} Neighbour;

typedef struct {
    uint32_t arc; /* The arc id, or ARC_NONE in a free slot. */
    int32_t offset;
} ArcSlot;

/* An indexed graph. Vertices are sorted by root label, and the neighbours of each vertex by arc. */
typedef struct {
    const ArcSlot *slots;
    const uint64_t *adjacency_sets;
    uint32_t slot_mask;
    uint32_t n_words; /* Number of words in a vertex bit set; zero if the graph has no bit sets. */
    uint32_t n_vertices;
    uint32_t weight; /* Number of input graphs that this graph represents. */
    const uint32_t *labels, *neighbour_starts;
    const uint32_t *arc_bits; /* For each vertex, one bit per outgoing arc id modulo 32. */
    const Neighbour *neighbours;
} IndexedGraph;

typedef struct {
    /*
     * The graphs, sorted by ascending size, because infrequent candidates are pruned at the lowest
     * cost in small graphs.
     */
    IndexedGraph *graphs;
    uint32_t n_graphs, max_vertices;
    /*
     * Offset of each label's graphs in `label_graphs`, followed by the end offset. Both arrays are
     * nullptr if `is_merged`.
     */
    size_t *label_graph_starts;
    uint32_t *label_graphs;
    _Atomic bool *has_arc;
    uint32_t width; /* The number of categories, or 1 if there are none. */
    /* Weights by graph and category; nullptr unless there are several categories. */
    uint32_t *weights;
    /*
     * Whether the index is a projection on one vertex label, which nearly all indexed graphs
     * contain.
     */
    bool is_merged;
    Arena arena;
} GraphIndex;

/*
 * Builds the index of `bag`. `arcs` maps each edge type to its arc, or is nullptr for a merged bag.
 * Returns nullptr if `budget` is exhausted or the job is cancelled.
 */
[[nodiscard]] GraphIndex *graph_index_new(const GraphBag *bag, const uint32_t *arcs,
                                          const ArcTable *table, unsigned n_threads,
                                          Budget *budget);
void graph_index_free(GraphIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GraphIndex, graph_index_free)

/* Returns the first vertex whose root label is at least `label`. */
uint32_t indexed_graph_find_first_vertex(const IndexedGraph *graph, uint32_t label);

/*
 * Returns the slot of `arc`, or nullptr if `graph` has no such arc. For a vertex with the arc's
 * source label, the set of its neighbours via `arc` is at adjacency_sets[slot->offset + vertex *
 * n_words].
 */
static inline const ArcSlot *indexed_graph_find_slot(const IndexedGraph *graph, uint32_t arc)
{
    for (uint32_t position = arc;; position++) {
        const ArcSlot *slot = &graph->slots[position & graph->slot_mask];
        if (G_LIKELY(slot->arc == arc))
            return slot;
        if (slot->arc == ARC_NONE)
            return nullptr;
    }
}

/* Returns the first neighbour of `vertex` that is not less than `key`. */
static inline const Neighbour *indexed_graph_seek_neighbour(const IndexedGraph *graph,
                                                            uint32_t vertex, Neighbour key)
{
    const Neighbour *low = graph->neighbours + graph->neighbour_starts[vertex];
    for (const Neighbour *high = graph->neighbours + graph->neighbour_starts[vertex + 1];
         low < high;) {
        const Neighbour *middle = high - low > 8 ? low + (high - low) / 2 : low;
        if (middle->arc < key.arc || (middle->arc == key.arc && middle->vertex < key.vertex))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
