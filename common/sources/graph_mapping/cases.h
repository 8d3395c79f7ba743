/*
 * common/sources/graph_mapping/cases.h: partitions the instance graph into business transaction
 * graphs.
 *
 * A case is a connected component of transactional vertices, plus the master vertices linked to any
 * of them. Union-find and two counting sorts take near-linear time.
 */
#pragma once

#include "common/graph/graph.h"
#include "common/sources/graph_mapping/instance_graph.h"

/*
 * The label of a hidden edge, which associates a master-data vertex with a business case but is
 * omitted from the output graph.
 */
#define HIDDEN_EDGE_LABEL UINT32_MAX
/*
 * Flags an edge endpoint as a master vertex. An unflagged endpoint is an index into the case's
 * `labels`.
 */
#define MASTER_DATA_VERTEX_FLAG (UINT32_C(1) << 31)

typedef struct {
    const InstanceGraph *graph;
    uint32_t n_business_cases;
    /* The case of each transactional vertex, indexed from the first transactional vertex. */
    uint32_t *business_case_by_vertex;
    uint32_t *labels; /* The labels of the visible transactional vertices, grouped by case. */
    GraphEdge *edges;
    /* Offsets into `labels` and `edges`, with n_business_cases + 1 elements each. */
    uint32_t *label_offsets, *edge_offsets;
} BusinessCases;

/*
 * Partitions `graph` into cases, and adds a warning to `notes` if one case contains most vertices.
 * `graph` must outlive the result.
 */
[[nodiscard]] BusinessCases *business_cases_new(const InstanceGraph *graph, GPtrArray *notes,
                                                GError **error);
void business_cases_free(BusinessCases *business_cases);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BusinessCases, business_cases_free)

static inline bool business_cases_contain_vertex(const BusinessCases *business_cases,
                                                 uint32_t vertex)
{
    return vertex != NO_VERTEX && vertex >= business_cases->graph->n_master_data_vertices;
}

/* Returns the case of `vertex`, for which business_cases_contain_vertex() must be true. */
static inline uint32_t business_cases_find_by_vertex(const BusinessCases *business_cases,
                                                     uint32_t vertex)
{
    return business_cases
        ->business_case_by_vertex[vertex - business_cases->graph->n_master_data_vertices];
}
