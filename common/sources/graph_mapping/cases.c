#include "common/sources/graph_mapping/cases.h"

/*
 * The minimum vertex count for the warning that one business case contains most vertices. Below
 * this count, a single connected component is plausible.
 */
enum { GIANT_COMPONENT_MIN_VERTICES = 200 };

static uint32_t find_root(uint32_t *parents, uint32_t vertex)
{
    while (parents[vertex] != vertex)
        vertex = parents[vertex] = parents[parents[vertex]];
    return vertex;
}

/*
 * Finds the connected components with union-find. A parent always precedes its child, so one pass
 * converts the parent links to case numbers.
 */
static void find_components(BusinessCases *business_cases, uint32_t n_vertices)
{
    const InstanceGraph *graph = business_cases->graph;
    uint32_t *parents = business_cases->business_case_by_vertex;
    for (uint32_t v = 0; v < n_vertices; v++)
        parents[v] = v;
    for (guint i = 0; i < graph->edge_sets->len; i++) {
        const EdgeSet *set = &g_array_index(graph->edge_sets, EdgeSet, i);
        for (uint32_t row = 0; row < set->n_rows; row++) {
            if (!business_cases_contain_vertex(business_cases, set->from[row]) ||
                !business_cases_contain_vertex(business_cases, set->to[row]))
                continue;
            uint32_t a = find_root(parents, set->from[row] - graph->n_master_data_vertices);
            uint32_t b = find_root(parents, set->to[row] - graph->n_master_data_vertices);
            parents[MAX(a, b)] = MIN(a, b);
        }
    }
    for (uint32_t v = 0; v < n_vertices; v++)
        parents[v] = parents[v] == v ? business_cases->n_business_cases++ : parents[parents[v]];
}

/*
 * Converts the per-case sizes in `starts[1..n_business_cases]` to start offsets in place, so that
 * `starts[i
 * + 1]` is the offset of case i. Returns the sum of the sizes.
 */
static uint32_t compute_prefix_sums(uint32_t *starts, uint32_t n_business_cases)
{
    uint32_t total = 0;
    for (uint32_t i = 1; i <= n_business_cases; i++) {
        uint32_t size = starts[i];
        starts[i] = total;
        total += size;
    }
    return total;
}

/*
 * Stores in `local_indexes` the index of each visible transactional vertex within its case, and
 * NO_VERTEX for each hidden vertex.
 */
static bool sort_vertices(BusinessCases *business_cases, uint32_t *local_indexes,
                          uint32_t n_vertices)
{
    const InstanceGraph *graph = business_cases->graph;
    const MappedRows *rows = graph->rows;
    uint32_t *sizes = business_cases->label_offsets + 1;
    for (guint i = 0; i < rows->mapping->classes->len; i++) {
        const MappingClass *class = rows->mapping->classes->pdata[i];
        uint32_t n_rows = class->kind == CLASS_TRANSACTIONAL ? rows->classes[i].n_rows : 0;
        for (uint32_t row = 0; row < n_rows; row++) {
            uint32_t v = graph->vertices[i][row] - graph->n_master_data_vertices;
            local_indexes[v] =
                class->is_hidden ? NO_VERTEX : sizes[business_cases->business_case_by_vertex[v]]++;
        }
    }
    for (uint32_t i = 1; i < business_cases->n_business_cases; i++)
        sizes[i] += sizes[i - 1];
    business_cases->labels = budget_alloc(rows->budget, n_vertices, sizeof *business_cases->labels);
    for (uint32_t v = 0; business_cases->labels != nullptr && v < n_vertices; v++) {
        if (local_indexes[v] != NO_VERTEX)
            business_cases
                ->labels[business_cases->label_offsets[business_cases->business_case_by_vertex[v]] +
                         local_indexes[v]] = graph->labels[graph->n_master_data_vertices + v];
    }
    return business_cases->labels != nullptr;
}

static inline uint32_t encode_endpoint(const BusinessCases *business_cases,
                                       const uint32_t *local_indexes, uint32_t vertex)
{
    return business_cases_contain_vertex(business_cases, vertex)
               ? local_indexes[vertex - business_cases->graph->n_master_data_vertices] &
                     ~MASTER_DATA_VERTEX_FLAG
               : vertex | MASTER_DATA_VERTEX_FLAG;
}

/* Counts the edges of each case, and also stores them if cases->edges is allocated. */
static void distribute_edges(BusinessCases *business_cases, const uint32_t *local_indexes)
{
    for (guint i = 0; i < business_cases->graph->edge_sets->len; i++) {
        const EdgeSet *set = &g_array_index(business_cases->graph->edge_sets, EdgeSet, i);
        for (uint32_t row = 0; row < set->n_rows; row++) {
            uint32_t from = set->from[row];
            uint32_t to = set->to[row];
            if (MAX(from, to) == NO_VERTEX ||
                !business_cases_contain_vertex(business_cases, MAX(from, to)))
                continue;
            uint32_t edge_index =
                business_cases
                    ->edge_offsets[business_cases_find_by_vertex(business_cases, MAX(from, to)) +
                                   1]++;
            if (business_cases->edges == nullptr)
                continue;
            uint32_t label = set->labels != nullptr ? set->labels[row] : set->label;
            business_cases->edges[edge_index] =
                (GraphEdge){encode_endpoint(business_cases, local_indexes, from),
                            encode_endpoint(business_cases, local_indexes, to),
                            set->is_hidden ? HIDDEN_EDGE_LABEL : label};
        }
    }
}

static void warn_about_giant_component(const BusinessCases *business_cases, GPtrArray *notes)
{
    uint32_t total = business_cases->label_offsets[business_cases->n_business_cases];
    for (uint32_t i = 0; i < business_cases->n_business_cases; i++) {
        uint32_t size = business_cases->label_offsets[i + 1] - business_cases->label_offsets[i];
        if (size > total / 2 && size >= GIANT_COMPONENT_MIN_VERTICES)
            g_ptr_array_add(notes,
                            g_strdup_printf("one graph contains %u of the %u transactional rows; "
                                            "check whether master data is marked as transactional",
                                            size, total));
    }
}

static bool partition_graph(BusinessCases *business_cases, Budget *budget)
{
    uint32_t n_vertices =
        business_cases->graph->n_vertices - business_cases->graph->n_master_data_vertices;
    budget_auto uint32_t *local_indexes = budget_alloc0(budget, n_vertices, sizeof *local_indexes);
    business_cases->business_case_by_vertex = budget_alloc(budget, n_vertices, sizeof(uint32_t));
    if (local_indexes == nullptr || business_cases->business_case_by_vertex == nullptr)
        return false;
    find_components(business_cases, n_vertices);
    business_cases->label_offsets =
        budget_alloc0(budget, (size_t)business_cases->n_business_cases + 1, sizeof(uint32_t));
    business_cases->edge_offsets =
        budget_alloc0(budget, (size_t)business_cases->n_business_cases + 1, sizeof(uint32_t));
    if (budget_is_stopped(budget) || !sort_vertices(business_cases, local_indexes, n_vertices))
        return false;
    distribute_edges(business_cases, local_indexes);
    business_cases->edges = budget_alloc(
        budget, compute_prefix_sums(business_cases->edge_offsets, business_cases->n_business_cases),
        sizeof(GraphEdge));
    if (business_cases->edges != nullptr)
        distribute_edges(business_cases, local_indexes);
    return business_cases->edges != nullptr;
}

BusinessCases *business_cases_new(const InstanceGraph *graph, GPtrArray *notes, GError **error)
{
    g_autoptr(BusinessCases) business_cases = g_new0(BusinessCases, 1);
    business_cases->graph = graph;
    if (!partition_graph(business_cases, graph->rows->budget)) {
        budget_check(graph->rows->budget, error);
        return nullptr;
    }
    warn_about_giant_component(business_cases, notes);
    return g_steal_pointer(&business_cases);
}

void business_cases_free(BusinessCases *business_cases)
{
    if (business_cases == nullptr)
        return;
    budget_free(business_cases->business_case_by_vertex);
    budget_free(business_cases->labels);
    budget_free(business_cases->edges);
    budget_free(business_cases->label_offsets);
    budget_free(business_cases->edge_offsets);
    g_free(business_cases);
}
