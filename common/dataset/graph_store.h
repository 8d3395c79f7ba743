/*
 * common/dataset/graph_store.h: the graphs of a segment, one per basket.
 *
 * The basket contains the graph's labels as items, so code that counts or describes baskets also
 * works for graphs. Edges retain their input direction; each query specifies whether direction is
 * significant.
 */
#pragma once

#include "common/base/dictionary.h"
#include "common/graph/graph.h"

typedef struct GraphStore {
    Dictionary *labels; /* Vertex and edge labels, normalised like items. */
    uint32_t *vertex_labels;
    GraphEdge *edges;
    uint32_t *vertex_starts, *edge_starts; /* Offsets of each graph, followed by the end offset. */

    /* For the first `n_parents` labels: the parent label plus one, or zero if there is none. */
    uint32_t *parents;
    size_t n_parents;
    /* Names of the graph categories, or nullptr if the source has no categories. */
    Dictionary *category_names;
    /* For the first `n_categorized_graphs` graphs: the category id plus one, or zero if there is
     * none. */
    uint8_t *categories;
    size_t n_categorized_graphs;
    bool is_undirected; /* True if the order of an edge's endpoints is arbitrary. */
} GraphStore;

/* Returns the parent of `label`, or DICTIONARY_NONE. */
static inline uint32_t graph_store_get_parent(const GraphStore *store, uint32_t label)
{
    return label < store->n_parents ? store->parents[label] - 1 : DICTIONARY_NONE;
}

/* Returns the category of graph `index` as an id in `category_names`, or DICTIONARY_NONE. */
static inline uint32_t graph_store_get_category(const GraphStore *store, uint32_t index)
{
    return index < store->n_categorized_graphs ? store->categories[index] - 1U : DICTIONARY_NONE;
}

/*
 * Sets the category of graph `index`; an empty `name` means no category. This function and
 * graph_store_set_parent() require that `store` is not shared yet.
 */
bool graph_store_set_category(GraphStore *store, uint32_t index, const char *name, size_t length,
                              bool fold_case, Budget *budget, GError **error);
bool graph_store_set_parent(GraphStore *store, uint32_t label, uint32_t parent, Budget *budget,
                            GError **error);

static inline Graph graph_store_get_graph(const GraphStore *store, uint32_t index)
{
    const uint32_t *vertices = store->vertex_starts + index;
    const uint32_t *edges = store->edge_starts + index;
    return (Graph){store->vertex_labels + vertices[0],
                   store->edges + edges[0],
                   vertices[1] - vertices[0],
                   edges[1] - edges[0],
                   0,
                   nullptr};
}

void graph_store_free(GraphStore *store);

/*
 * Returns whether the graphs have edges other than self-loops, and every edge has a matching
 * reverse edge.
 */
bool graph_store_has_symmetric_edges(const GraphStore *store, uint32_t n_graphs);

/*
 * Hashes graph `index` independently of edge order. `label_hashes` contains the hash of each label.
 */
uint64_t graph_store_hash(const GraphStore *store, uint32_t index, const uint64_t *label_hashes);
