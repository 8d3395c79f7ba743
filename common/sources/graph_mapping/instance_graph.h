/*
 * common/sources/graph_mapping/instance_graph.h: builds one graph from all mapped rows, and merges
 * duplicate master-data records.
 */
#pragma once

#include "common/sources/graph_mapping/table_loader.h"

#define NO_VERTEX UINT32_MAX

/* One edge for each row of a link or relation, except rows with a NO_VERTEX endpoint. */
typedef struct {
    const uint32_t *from, *to;
    const uint32_t *labels; /* Per-row labels, or nullptr if every edge has `label`. */
    uint32_t label;
    uint32_t n_rows;
    bool is_hidden;
} EdgeSet;

typedef struct {
    const MappedRows *rows;
    /* The label paths of all vertices and edges, encoded as in ClassRows. */
    Dictionary *label_paths;
    /*
     * The number of master vertices and of all vertices. Master vertices have the lowest vertex
     * numbers.
     */
    uint32_t n_master_data_vertices, n_vertices;
    uint32_t *labels; /* The label of each vertex. */
    /* For each class, the vertex of each row; nullptr for a relation. */
    uint32_t **vertices;
    uint32_t **link_targets; /* For each link, the target vertex of each row. */
    GArray *edge_sets;
} InstanceGraph;

/*
 * Builds the instance graph, consuming the keys and labels of `rows`. The other fields of `rows`
 * must outlive the result. Adds the counts of dangling keys to `notes`. A key that matches two rows
 * is an error.
 */
[[nodiscard]] InstanceGraph *instance_graph_new(MappedRows *rows, unsigned threads,
                                                GPtrArray *notes, GError **error);
void instance_graph_free(InstanceGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InstanceGraph, instance_graph_free)
