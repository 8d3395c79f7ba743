#include "common/sources/graph_mapping/case_graphs.h"

#include "common/dataset/graph_builder.h"
#include "common/sources/graph_mapping/label_path.h"

typedef struct {
    /* One plus the index of the last business case that referenced this master-data vertex. */
    uint32_t last_business_case;
    /* The index of the master vertex within the graph of `last_business_case`. */
    uint32_t vertex_index;
} MasterDataVertexRef;

typedef struct {
    const BusinessCases *business_cases;
    const Dictionary *label_paths;
    GraphBuilder *builder;
    MasterDataVertexRef *master_data_refs;
    /* For each label path, whether its groups have been declared to the builder. */
    bool *is_path_declared;
    uint32_t business_case_index, n_vertices;
} BusinessCaseGraphWriter;

static bool add_vertex(BusinessCaseGraphWriter *state, uint32_t path_id, GError **error)
{
    Cell label = label_path_get_label(state->label_paths, path_id);
    for (Cell level = label; !state->is_path_declared[path_id];) {
        Cell group = label_path_get_parent(state->label_paths, path_id, level);
        if (group.text != nullptr && !graph_builder_set_parent(state->builder, level, group, error))
            return false;
        state->is_path_declared[path_id] = group.text == nullptr;
        level = group;
    }
    char digits[GRAPH_VERTEX_ID_BYTES];
    return graph_builder_add_vertex(
        state->builder, graph_format_vertex_id(state->n_vertices++, digits), label, error);
}

/*
 * Converts a master vertex in `endpoint` to its index in the graph, adding the vertex if it is new.
 */
static inline bool resolve_endpoint(BusinessCaseGraphWriter *state, uint32_t *endpoint,
                                    GError **error)
{
    if ((*endpoint & MASTER_DATA_VERTEX_FLAG) == 0)
        return true;
    uint32_t master_data_vertex = *endpoint & ~MASTER_DATA_VERTEX_FLAG;
    MasterDataVertexRef *vertex_ref = &state->master_data_refs[master_data_vertex];
    if (vertex_ref->last_business_case != state->business_case_index + 1) {
        *vertex_ref = (MasterDataVertexRef){state->business_case_index + 1, state->n_vertices};
        if (!add_vertex(state, state->business_cases->graph->labels[master_data_vertex], error))
            return false;
    }
    *endpoint = vertex_ref->vertex_index;
    return true;
}

static bool add_edge(BusinessCaseGraphWriter *state, GraphEdge edge, GError **error)
{
    char from[GRAPH_VERTEX_ID_BYTES];
    char to[GRAPH_VERTEX_ID_BYTES];
    return edge.label == HIDDEN_EDGE_LABEL ||
           (resolve_endpoint(state, &edge.from, error) &&
            resolve_endpoint(state, &edge.to, error) &&
            graph_builder_add_edge(state->builder, graph_format_vertex_id(edge.from, from),
                                   graph_format_vertex_id(edge.to, to),
                                   label_path_get_label(state->label_paths, edge.label), 0, error));
}

static bool add_business_case(BusinessCaseGraphWriter *state, uint32_t classification,
                              GError **error)
{
    const BusinessCases *business_cases = state->business_cases;
    const GPtrArray *categories = business_cases->graph->rows->mapping->categories;
    uint32_t index = state->business_case_index;
    state->n_vertices = 0;
    for (uint32_t v = business_cases->label_offsets[index];
         v < business_cases->label_offsets[index + 1]; v++) {
        if (!add_vertex(state, business_cases->labels[v], error))
            return false;
    }
    for (uint32_t e = business_cases->edge_offsets[index];
         e < business_cases->edge_offsets[index + 1]; e++) {
        if (!add_edge(state, business_cases->edges[e], error))
            return false;
    }
    const char *category = classification != BUSINESS_CASE_NO_CATEGORY
                               ? ((CategoryRule *)categories->pdata[classification])->name
                               : "";
    return (categories->len == 0 ||
            graph_builder_set_category(state->builder, cell_from_string(category), error)) &&
           graph_builder_end_graph(state->builder, &(uint64_t){0}, error);
}

bool case_graphs_fill_segment(const BusinessCases *business_cases, const uint32_t *classifications,
                              uint32_t first_business_case, uint32_t end_business_case,
                              SegmentBuilder *segment, GError **error)
{
    const InstanceGraph *graph = business_cases->graph;
    Budget *budget = graph->rows->budget;
    g_autoptr(GraphBuilder) builder = graph_builder_new(segment);
    budget_auto MasterDataVertexRef *master_data_refs =
        budget_alloc0(budget, graph->n_master_data_vertices, sizeof *master_data_refs);
    budget_auto bool *is_path_declared =
        budget_alloc0(budget, dictionary_get_size(graph->label_paths), sizeof *is_path_declared);
    BusinessCaseGraphWriter state = {
        business_cases,   graph->label_paths,  builder, master_data_refs,
        is_path_declared, first_business_case, 0};
    bool ok = budget_check(budget, error);
    for (; ok && state.business_case_index < end_business_case; state.business_case_index++) {
        if (classifications[state.business_case_index] != BUSINESS_CASE_EXCLUDED)
            ok = add_business_case(&state, classifications[state.business_case_index], error);
    }
    if (!ok)
        g_prefix_error(error, "%s: ", graph->rows->mapping->name);
    return ok;
}
