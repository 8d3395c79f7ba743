/*
 * tests/unit/graph_oracle.h: mines frequent subgraphs by brute force, sharing no code with the
 * miner.
 */
#pragma once

#include <glib.h>

#include "common/graph/graph.h"

typedef struct {
    uint32_t count, n_edges;
    uint64_t labels; /* A bit set of the pattern's label ids below 64. */
    /* The maximum count of any pattern that extends this pattern by one edge. */
    uint32_t max_extension_count;
    uint32_t last_graph; /* Private. One plus the index of the last graph counted. */
} OraclePattern;

/*
 * Returns the canonical string of `graph`. Two connected graphs have equal strings only if they are
 * isomorphic. The caller frees the string with g_free().
 */
char *graph_oracle_canonicalize(Graph graph, bool is_directed);

/*
 * Returns a table that maps the canonical string of each pattern in at least `min_count` graphs to
 * its OraclePattern.
 */
GHashTable *graph_oracle_mine(const Graph *graphs, size_t n_graphs, bool is_directed,
                              uint32_t min_count);
