/* common/graph/graph.h: a labelled multigraph, used for both site data and patterns. */
#pragma once

#include <stdint.h>

/*
 * A labelled edge. Vertices are numbered from 0. Labels are ids in a dictionary, and a label's text
 * may be empty.
 */
typedef struct {
    uint32_t from, to, label;
} GraphEdge;

typedef struct {
    const uint32_t *labels; /* The label of each vertex. */
    const GraphEdge *edges; /* The edges, which may include self-loops and parallel edges. */
    uint32_t n_vertices, n_edges;
    uint32_t count; /* For a pattern, the number of graphs that contain it. */
    /* For a pattern, its count in each category; may be nullptr. */
    const uint32_t *category_counts;
} Graph;

enum { GRAPH_LABEL_MAX_BYTES = 1024, GRAPH_MAX_CATEGORIES = 64, GRAPH_MAX_ANCESTORS = 64 };

/* The maximum pattern size. A search without a size limit fails if it would exceed this size. */
enum { PATTERN_MAX_EDGES = 1000, PATTERN_MAX_VERTICES = PATTERN_MAX_EDGES + 1 };
