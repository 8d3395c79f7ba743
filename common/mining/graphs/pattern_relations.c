#include "common/mining/graphs/pattern_relations.h"

#include "common/base/parallel.h"
#include "common/graph/dfs_code.h"

enum { CHUNK_SIZE = 256 };

typedef struct {
    const PatternRelationWalk *options;
    Dictionary *pattern_indexes; /* Maps the bytes of a pattern to its list index. */
} WalkState;

typedef struct {
    GraphBuffer buffer;
    uint32_t components[PATTERN_MAX_VERTICES], degrees[PATTERN_MAX_VERTICES];
    uint32_t key[PATTERN_KEY_MAX_WORDS];
} RelationWalkScratch;

size_t pattern_relations_write_key(const Graph *graph, uint32_t *key)
{
    key[0] = graph->n_vertices;
    char *end = mempcpy(key + 1, graph->labels, graph->n_vertices * sizeof *graph->labels);
    end = mempcpy(end, graph->edges, graph->n_edges * sizeof *graph->edges);
    return (size_t)(end - (char *)key);
}

static uint32_t find_component(uint32_t *components, uint32_t vertex)
{
    while (components[vertex] != vertex)
        vertex = components[vertex] = components[components[vertex]];
    return vertex;
}

/*
 * Returns `graph` without the edge at `removed_edge_index` and without any vertex that becomes
 * isolated. Returns an empty graph if the removal disconnects `graph`.
 */
static Graph remove_edge(const Graph *graph, uint32_t removed_edge_index,
                         RelationWalkScratch *scratch)
{
    GraphEdge removed_edge = graph->edges[removed_edge_index];
    GraphEdge *edges = scratch->buffer.edges;
    Graph reduced_graph = {scratch->buffer.labels, edges, 0, 0, graph->count, nullptr};
    bool retains_from_vertex = false;
    bool retains_to_vertex = false;
    for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++)
        scratch->components[vertex] = vertex;
    for (uint32_t e = 0; e < graph->n_edges; e++) {
        GraphEdge edge = graph->edges[e];
        if (e == removed_edge_index)
            continue;
        retains_from_vertex |= edge.from == removed_edge.from || edge.to == removed_edge.from;
        retains_to_vertex |= edge.from == removed_edge.to || edge.to == removed_edge.to;
        uint32_t component = find_component(scratch->components, edge.from);
        scratch->components[find_component(scratch->components, edge.to)] = component;
        edges[reduced_graph.n_edges++] = edge;
    }
    if (retains_from_vertex && retains_to_vertex &&
        find_component(scratch->components, removed_edge.from) !=
            find_component(scratch->components, removed_edge.to))
        return (Graph){0};
    uint32_t isolated_vertex = !retains_from_vertex ? removed_edge.from
                               : !retains_to_vertex ? removed_edge.to
                                                    : graph->n_vertices;
    for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++) {
        if (vertex != isolated_vertex)
            scratch->buffer.labels[reduced_graph.n_vertices++] = graph->labels[vertex];
    }
    for (uint32_t e = 0; e < reduced_graph.n_edges; e++) {
        edges[e].from -= edges[e].from > isolated_vertex;
        edges[e].to -= edges[e].to > isolated_vertex;
    }
    return reduced_graph;
}

static void count_degrees(const Graph *graph, uint32_t *degrees)
{
    memset(degrees, 0, graph->n_vertices * sizeof *degrees);
    for (const GraphEdge *edge = graph->edges; edge < graph->edges + graph->n_edges; edge++) {
        degrees[edge->from]++;
        degrees[edge->to]++;
    }
}

static bool are_vertices_equivalent(const Graph *graph, const uint32_t *degrees, uint32_t a,
                                    uint32_t b)
{
    return a == b || (degrees[a] == 1 && degrees[b] == 1 && graph->labels[a] == graph->labels[b]);
}

/*
 * Returns whether removing edge `e` yields the same pattern as removing the previous edge. This is
 * true of parallel edges and identical leaves, which are adjacent in the edge list.
 */
static bool is_equivalent_to_previous_edge(const Graph *graph, const uint32_t *degrees, uint32_t e)
{
    const GraphEdge *edge = &graph->edges[e];
    return e > 0 && edge->label == edge[-1].label &&
           are_vertices_equivalent(graph, degrees, edge->from, edge[-1].from) &&
           are_vertices_equivalent(graph, degrees, edge->to, edge[-1].to);
}

static void report_pair_if_present(const WalkState *walk, size_t specific_index,
                                   Graph general_pattern, PatternRelation relation,
                                   DfsCanonicalizer *canonicalizer, RelationWalkScratch *scratch)
{
    const PatternRelationWalk *options = walk->options;
    general_pattern = dfs_code_canonicalize(canonicalizer, &general_pattern, options->is_directed);
    uint32_t position =
        dictionary_find(walk->pattern_indexes, (const char *)scratch->key,
                        pattern_relations_write_key(&general_pattern, scratch->key));
    if (position != DICTIONARY_NONE)
        options->on_related_pair(options->context, specific_index, position, relation);
}

static void walk_chunk(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    const WalkState *walk = context;
    const PatternRelationWalk *options = walk->options;
    const GraphList *list = options->list;
    Budget *budget = list->arena.budget;
    g_autoptr(DfsCanonicalizer) canonicalizer = dfs_code_new(budget);
    g_autofree RelationWalkScratch *scratch = g_new(RelationWalkScratch, 1);
    for (size_t i = chunk * CHUNK_SIZE; i < MIN((chunk + 1) * CHUNK_SIZE, list->length); i++) {
        const Graph *graph = &list->graphs[i];
        count_degrees(graph, scratch->degrees);
        for (uint32_t e = 0;
             options->includes_edge_removal && e < graph->n_edges && !budget_is_stopped(budget);
             e++) {
            if (is_equivalent_to_previous_edge(graph, scratch->degrees, e))
                continue;
            Graph subpattern = remove_edge(graph, e, scratch);
            if (subpattern.n_edges > 0)
                report_pair_if_present(walk, i, subpattern, RELATION_EDGE_REMOVED, canonicalizer,
                                       scratch);
        }
        for (uint32_t v = 0; options->label_parents != nullptr && v < graph->n_vertices &&
                             !budget_is_stopped(budget);
             v++) {
            if (options->label_parents[graph->labels[v]] == DICTIONARY_NONE)
                continue;
            Graph general_pattern = *graph;
            general_pattern.labels = memcpy(scratch->buffer.labels, graph->labels,
                                            graph->n_vertices * sizeof *graph->labels);
            scratch->buffer.labels[v] = options->label_parents[graph->labels[v]];
            report_pair_if_present(walk, i, general_pattern, RELATION_LABEL_GENERALIZED,
                                   canonicalizer, scratch);
        }
    }
}

bool pattern_relations_walk(const PatternRelationWalk *options)
{
    const GraphList *list = options->list;
    Budget *budget = list->arena.budget;
    g_autoptr(Dictionary) pattern_indexes = dictionary_new(budget);
    g_autofree RelationWalkScratch *scratch = g_new(RelationWalkScratch, 1);
    for (size_t i = 0; i < list->length && !budget_is_stopped(budget); i++)
        dictionary_add(pattern_indexes, (const char *)scratch->key,
                       pattern_relations_write_key(&list->graphs[i], scratch->key));
    parallel_for(options->n_threads, (list->length + CHUNK_SIZE - 1) / CHUNK_SIZE, walk_chunk,
                 &(WalkState){options, pattern_indexes});
    return !budget_is_stopped(budget);
}
