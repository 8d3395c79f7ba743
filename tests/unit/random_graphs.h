/* tests/unit/random_graphs.h: seeded random multigraphs, partitioned over random sites. */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/graph/graph.h"

enum { COLLECTION_MAX_GRAPHS = 160, COLLECTION_MAX_SITES = 5, COLLECTION_COMMON_LABELS = 4 };

typedef struct {
    const char *name;
    /*
     * The maximum number of graphs, and the maximum numbers of vertices and edges in one component
     * of a graph.
     */
    uint32_t max_graphs, max_vertices, max_edges;
    uint32_t label_count; /* The number of vertex labels, and also of edge labels. */
    bool is_simple;       /* If true, graphs have no self-loops or parallel edges. */
    /* If true, generates stars, cliques, grids, rings and parallel edges. */
    bool is_symmetric;
    /*
     * The vertex count to which some graphs are padded with extra components. The components are
     * attached by edges whose label is unique to the graph.
     */
    uint32_t padded_vertices;
} GraphGeneratorConfig;

typedef struct {
    Graph graphs[COLLECTION_MAX_GRAPHS];
    uint32_t n_graphs, n_sites;
    Dictionary *labels; /* The first COLLECTION_COMMON_LABELS labels are shared by all graphs. */
    /* The snapshot of all graphs, and the snapshot of each site. A site may be empty. */
    Snapshot *pooled_snapshot, *sites[COLLECTION_MAX_SITES];
} GraphCollection;

GraphCollection *random_graphs_new(const GraphGeneratorConfig *shape, GRand *random);

/*
 * Returns unopened in-process sites: the sites of `collection`, or one site with all graphs if
 * `is_pooled` is true.
 */
GPtrArray *random_graphs_create_sites(const GraphCollection *collection, bool is_pooled,
                                      unsigned thread_count, Budget *budget);
void random_graphs_free(GraphCollection *collection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GraphCollection, random_graphs_free)
