#include "common/graph/graph_list.h"

#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "common/graph/dfs_code.h"

enum { CHUNK_SIZE = 1024 };

GraphList *graph_list_new(Budget *budget)
{
    GraphList *list = g_new0(GraphList, 1);
    list->arena.budget = budget;
    return list;
}

void graph_list_free(GraphList *list)
{
    if (list == nullptr)
        return;
    budget_free(list->graphs);
    categories_free(list->categories);
    arena_clear(&list->arena);
    g_free(list);
}

static Graph copy_graph(const Graph *graph, uint32_t n_categories, Arena *arena)
{
    size_t label_bytes = graph->n_vertices * sizeof *graph->labels;
    size_t edge_bytes = graph->n_edges * sizeof *graph->edges;
    size_t count_bytes = n_categories * sizeof *graph->category_counts;
    char *bytes = arena_alloc(arena, 1, label_bytes + edge_bytes + count_bytes);
    if (bytes == nullptr)
        return (Graph){0};
    return (Graph){memcpy(bytes, graph->labels, label_bytes),
                   memcpy(bytes + label_bytes, graph->edges, edge_bytes),
                   graph->n_vertices,
                   graph->n_edges,
                   graph->count,
                   count_bytes > 0 ? memcpy(bytes + label_bytes + edge_bytes,
                                            graph->category_counts, count_bytes)
                                   : nullptr};
}

static uint32_t count_categories(const GraphList *list)
{
    return list->categories != nullptr ? list->categories->length : 0;
}

bool graph_list_add(GraphList *list, const Graph *graph)
{
    Graph copy = copy_graph(graph, count_categories(list), &list->arena);
    if (copy.labels == nullptr || !budget_grow(list->arena.budget, &list->graphs, &list->capacity,
                                               list->length + 1, sizeof copy))
        return false;
    list->graphs[list->length++] = copy;
    return true;
}

typedef struct {
    const GraphTree *tree;
    bool is_directed;
    Graph *graphs;
    Arena arenas[PARALLEL_MAX_THREADS];
} TreeExpansion;

static void expand_chunk(void *context, size_t chunk, unsigned worker)
{
    TreeExpansion *expansion = context;
    const GraphTree *tree = expansion->tree;
    g_autoptr(DfsCanonicalizer) canonicalizer = dfs_code_new(tree->budget);
    g_autofree GraphBuffer *scratch = g_new(GraphBuffer, 1);
    Arena arena = expansion->arenas[worker];
    arena.budget = tree->budget;
    for (size_t node = chunk * CHUNK_SIZE;
         node < MIN((chunk + 1) * CHUNK_SIZE, tree->n_nodes) && !budget_is_stopped(tree->budget);
         node++) {
        if (tree->nodes[node].count == 0)
            continue;
        Graph graph = graph_tree_get_pattern(tree, node, scratch);
        graph = dfs_code_canonicalize(canonicalizer, &graph, expansion->is_directed);
        expansion->graphs[node] = copy_graph(&graph, tree->n_categories, &arena);
    }
    expansion->arenas[worker] = arena;
}

void graph_list_remove_zero_counts(GraphList *list)
{
    size_t length = list->length;
    list->length = 0;
    for (size_t i = 0; i < length; i++) {
        if (list->graphs[i].count > 0)
            list->graphs[list->length++] = list->graphs[i];
    }
}

GraphList *graph_list_from_tree(const GraphTree *tree, bool is_directed, unsigned n_threads)
{
    g_autoptr(GraphList) list = graph_list_new(tree->budget);
    list->length = list->capacity = tree->n_nodes;
    list->graphs = budget_alloc0(tree->budget, tree->n_nodes, sizeof *list->graphs);
    if (list->graphs == nullptr)
        return nullptr;
    TreeExpansion expansion = {tree, is_directed, .graphs = list->graphs};
    parallel_for(n_threads, (tree->n_nodes + CHUNK_SIZE - 1) / CHUNK_SIZE, expand_chunk,
                 &expansion);
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++)
        arena_adopt_chunks(&list->arena, &expansion.arenas[worker]);
    graph_list_remove_zero_counts(list);
    return budget_is_stopped(tree->budget) ? nullptr : g_steal_pointer(&list);
}

static bool get_rank_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    const Graph *graph = (const Graph *)context + element;
    uint32_t n_pairs = graph->n_vertices / 2 + 1;
    if (depth == 0) {
        *key = (uint64_t)~graph->count << 32 | graph->n_edges;
    } else if (depth <= n_pairs) {
        /* Labels are offset by 1, so that a shorter list sorts before its extensions. */
        uint32_t vertex = 2 * (depth - 1);
        *key = (uint64_t)(vertex < graph->n_vertices ? graph->labels[vertex] + 1 : 0) << 32 |
               (vertex + 1 < graph->n_vertices ? graph->labels[vertex + 1] + 1 : 0);
    } else if (depth - n_pairs <= graph->n_edges) {
        const GraphEdge *edge = &graph->edges[depth - n_pairs - 1];
        *key = (uint64_t)edge->from << 48 | (uint64_t)edge->to << 32 | edge->label;
    }
    return depth <= n_pairs + graph->n_edges;
}

typedef struct {
    const Graph *graphs;
    const double *log_p_values;
} SignificanceRanking;

static bool get_significance_key(const void *context, uint32_t element, uint32_t depth,
                                 uint64_t *key)
{
    const SignificanceRanking *ranking = context;
    if (depth > 0)
        return get_rank_key(ranking->graphs, element, depth - 1, key);
    /* Map the double to an unsigned integer with the same ordering. */
    memcpy(key, &ranking->log_p_values[element], sizeof *key);
    *key = *key >> 63 ? ~*key : *key | UINT64_C(1) << 63;
    return true;
}

static uint32_t *compute_rank_order(const GraphList *list, unsigned n_threads)
{
    Budget *budget = list->arena.budget;
    if (list->categories == nullptr)
        return sort_compute_permutation(list->length, get_rank_key, list->graphs, n_threads,
                                        budget);
    budget_auto double *log_p_values = budget_alloc(budget, list->length, sizeof *log_p_values);
    if (log_p_values == nullptr)
        return nullptr;
    for (size_t i = 0; i < list->length; i++)
        log_p_values[i] = categories_score_pattern(list->categories, &list->graphs[i]).log_p;
    return sort_compute_permutation(list->length, get_significance_key,
                                    &(SignificanceRanking){list->graphs, log_p_values}, n_threads,
                                    budget);
}

bool graph_list_rank(GraphList *list, size_t max_count, unsigned n_threads)
{
    Budget *budget = list->arena.budget;
    budget_auto uint32_t *permutation = compute_rank_order(list, n_threads);
    size_t n_retained = max_count > 0 ? MIN(max_count, list->length) : list->length;
    if (permutation == nullptr ||
        !sort_apply_permutation(&list->graphs, sizeof(Graph), permutation, n_retained, budget))
        return false;
    list->length = list->capacity = n_retained;
    return true;
}

void graph_list_pack(const GraphList *list, Buffer *out)
{
    categories_pack(list->categories, out);
    buffer_put_varint(out, list->length);
    for (const Graph *graph = list->graphs; graph < list->graphs + list->length; graph++) {
        buffer_put_varint(out, graph->count);
        for (uint32_t c = 0; c < count_categories(list); c++)
            buffer_put_varint(out, graph->category_counts[c]);
        buffer_put_varint(out, graph->n_vertices);
        buffer_put_varint(out, graph->n_edges);
        for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++)
            buffer_put_varint(out, graph->labels[vertex]);
        for (const GraphEdge *edge = graph->edges; edge < graph->edges + graph->n_edges; edge++) {
            buffer_put_varint(out, edge->from);
            buffer_put_varint(out, edge->to);
            buffer_put_varint(out, edge->label);
        }
    }
}

GraphList *graph_list_unpack(ByteReader *in, uint32_t n_labels, Budget *budget)
{
    GraphList *list = graph_list_new(budget);
    g_autofree GraphBuffer *scratch = g_new(GraphBuffer, 1);
    uint32_t counts[GRAPH_MAX_CATEGORIES];
    list->categories = categories_unpack(in);
    for (uint32_t n_remaining_graphs = byte_reader_read_length(in);
         n_remaining_graphs > 0 && !in->has_failed; n_remaining_graphs--) {
        Graph graph = {scratch->labels, scratch->edges,
                       .count = byte_reader_read_bounded(in, INT32_MAX), counts};
        for (uint32_t c = 0; c < count_categories(list); c++)
            counts[c] = byte_reader_read_bounded(in, INT32_MAX);
        if (list->categories != nullptr && !categories_has_valid_counts(list->categories, &graph))
            byte_reader_set_failed(in);
        graph.n_vertices = byte_reader_read_bounded(in, PATTERN_MAX_VERTICES);
        graph.n_edges = byte_reader_read_bounded(in, PATTERN_MAX_EDGES);
        for (uint32_t vertex = 0; vertex < graph.n_vertices; vertex++)
            scratch->labels[vertex] = byte_reader_read_bounded(in, n_labels - 1);
        for (GraphEdge *edge = scratch->edges; edge < scratch->edges + graph.n_edges; edge++) {
            edge->from = byte_reader_read_bounded(in, graph.n_vertices - 1);
            edge->to = byte_reader_read_bounded(in, graph.n_vertices - 1);
            edge->label = byte_reader_read_bounded(in, n_labels - 1);
        }
        if (n_labels == 0 || graph.n_vertices == 0 || graph.n_edges == 0 ||
            !graph_list_add(list, &graph))
            byte_reader_set_failed(in);
    }
    return list;
}
