/*
 * common/mining/graphs/vertex_lists.h: embeddings stored as the image of each vertex, for graphs
 * without adjacency bit sets.
 *
 * Such graphs are large or have many labels, so a vertex has few neighbours of each edge type, and
 * scanning them costs less than a table per type.
 */
#pragma once

#include "common/graph/pattern_extension.h"
#include "common/mining/graphs/graph_index.h"

typedef struct {
    const IndexedGraph *graph;
    /* The embeddings, each stored as `n_vertices` consecutive graph vertex ids. */
    const uint32_t *mapped_vertices;
    uint32_t n_embeddings, n_vertices;
} VertexLists;

bool vertex_lists_has_extension(const VertexLists *lists, CodeEdge edge);

/*
 * Writes the embeddings extended by `edge` to `out` and returns their count, or zero if the count
 * exceeds `max_count`. Clears `*are_embeddings_complete` if any input embedding cannot be extended.
 */
uint32_t vertex_lists_extend(const VertexLists *lists, CodeEdge edge, uint32_t max_count,
                             uint32_t *out, bool *are_embeddings_complete);

/*
 * Finds all self-loops and forward edges of the rightmost vertex in one pass. For each such arc
 * `first_arc` + a, adds candidates[a] to `candidate_set`, provided that a is below `n_arcs` and the
 * entry is not ARC_NONE.
 */
void vertex_lists_find_candidates(const VertexLists *lists, uint32_t first_arc, uint32_t n_arcs,
                                  const uint32_t *candidates, uint64_t *candidate_set);
