/*
 * common/graph/pattern_extension.h: a pattern and its candidate extension edges.
 *
 * Patterns are extended along their rightmost path, as in gSpan (Yan and Han, 2002). As in Gaston
 * (Nijssen and Kok, 2004), an edge is a candidate only if it was a frequent extension of the
 * parent, or starts at the rightmost vertex. The proxy and the sites derive the same candidates, so
 * a step does not transmit them.
 */
#pragma once

#include "common/base/arena.h"
#include "common/graph/arcs.h"
#include "common/graph/graph.h"

#define NO_SIBLING UINT32_MAX

/*
 * An edge of a DFS code. Vertices are numbered in insertion order. The edge is a forward edge if
 * `to` is a new vertex.
 */
typedef struct {
    uint16_t from, to;
    uint32_t arc;
} CodeEdge;

typedef struct {
    uint32_t arc;
    /*
     * A candidate of the parent that occurs in every graph in which this candidate occurs, or
     * NO_SIBLING.
     */
    uint32_t sibling;
    uint16_t path_index; /* Index of a vertex on the rightmost path. */
    /*
     * If true, the edge leads from the rightmost vertex to `path_index`; otherwise from
     * `path_index` to a new vertex.
     */
    bool is_backward;
} Candidate;

typedef struct {
    CodeEdge *edges;
    uint16_t *path; /* The vertices of the rightmost path, starting at vertex 0. */
    Candidate *candidates;
    uint32_t label; /* The label of vertex 0, which is the minimum label of the pattern. */
    uint32_t n_candidates;
    uint16_t n_edges, n_vertices, path_length;
} ExtendablePattern;

/* Returns the number of 64-bit words in a bit set of `n_candidates` candidates. */
static inline size_t candidate_set_count_words(uint32_t n_candidates)
{
    return ((size_t)n_candidates + 63) / 64;
}

static inline bool candidate_set_contains(const uint64_t *set, uint32_t candidate)
{
    return set[candidate / 64] >> candidate % 64 & 1;
}

/*
 * Initializes `pattern` as a single vertex with `label`. This function and
 * pattern_extension_extend() fail only if the memory budget is exhausted.
 */
bool pattern_extension_init_vertex(const ArcTable *table, uint32_t label,
                                   ExtendablePattern *pattern, Arena *arena);

/*
 * Sets `child` to `parent` extended by candidate `candidate_index`. `frequent_set` contains the
 * parent's frequent candidates.
 */
bool pattern_extension_extend(const ArcTable *table, const ExtendablePattern *parent,
                              uint32_t candidate_index, const uint64_t *frequent_set,
                              ExtendablePattern *child, Arena *arena);

static inline CodeEdge pattern_extension_get_edge(const ExtendablePattern *pattern,
                                                  const Candidate *candidate)
{
    uint16_t vertex = pattern->path[candidate->path_index];
    return candidate->is_backward
               ? (CodeEdge){pattern->path[pattern->path_length - 1], vertex, candidate->arc}
               : (CodeEdge){vertex, pattern->n_vertices, candidate->arc};
}
