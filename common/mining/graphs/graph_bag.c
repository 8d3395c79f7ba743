/*
 * Vertices are numbered by two rounds of colour refinement (Weisfeiler and Leman, 1968), and graphs
 * with identical edge lists are then merged. Undetected isomorphisms increase the run time, but do
 * not affect the result.
 */
#include "common/mining/graphs/graph_bag.h"

#include "common/base/parallel.h"

/*
 * Graphs above these size limits are rarely identical and are not normalized. The limits also let a
 * vertex id fit in a byte.
 */
enum {
    MAX_NORMALIZED_EDGES = 120,
    MAX_NORMALIZED_VERTICES = 2 * MAX_NORMALIZED_EDGES,
    CHUNK_SIZE = 2048,
    LANES = 4
};

typedef int32_t Lanes __attribute__((vector_size(LANES * sizeof(int32_t)), aligned(4), may_alias));

/* The distinct graphs of one worker, keyed by the bytes of their edge lists. */
typedef struct {
    Dictionary *graphs;
    uint32_t *weights;
    size_t weights_capacity;
    TypedEdge *edges;
    size_t edges_capacity;
    /* For each vertex, its new id plus one. All entries are reset to zero after each graph. */
    uint8_t *vertex_ids;
} GraphSet;

typedef struct {
    const GraphBagSubset *subset;
    const ArcTable *table;
    Budget *budget;
    GraphSet graph_sets[PARALLEL_MAX_THREADS];
} MergeJob;

void graph_bag_clear(GraphBag *bag)
{
    budget_free(bag->edges);
    budget_free(bag->starts);
    budget_free(bag->weights);
    *bag = (GraphBag){0};
}

static void graph_set_clear(GraphSet *graph_set)
{
    dictionary_free(graph_set->graphs);
    budget_free(graph_set->weights);
    budget_free(graph_set->edges);
    budget_free(graph_set->vertex_ids);
    *graph_set = (GraphSet){0};
}

static inline uint32_t hash_arc_colour(uint32_t arc, uint32_t colour)
{
    return (uint32_t)((((uint64_t)arc << 32 | colour) + 1) * 0x9e3779b97f4a7c15 >> 29) *
           (colour | 1);
}

/*
 * Writes the rank of each of the distinct `keys` to `ranks`. Uses no branches, because sorting so
 * few keys would mispredict most branches.
 */
static inline void rank_keys(int32_t *keys, size_t length, uint8_t *ranks)
{
    for (size_t lane = 0; lane < LANES; lane++)
        keys[length + lane] = INT32_MAX;
    for (size_t first = 0; first < length; first += LANES) {
        Lanes lane_keys = *(const Lanes *)(keys + first);
        Lanes n_smaller_keys = {0};
        for (size_t i = 0; i < length; i++)
            n_smaller_keys -= lane_keys > keys[i];
        for (size_t lane = 0; lane < LANES; lane++)
            ranks[first + lane] = (uint8_t)n_smaller_keys[lane];
    }
}

static size_t renumber_vertices(TypedEdge *edges, size_t n_edges, uint8_t *vertex_ids)
{
    uint32_t old_ids[MAX_NORMALIZED_VERTICES + 1];
    size_t n_vertices = 0;
    for (size_t end = 0; end < 2 * n_edges; end++) {
        uint32_t *vertex = end % 2 ? &edges[end / 2].to : &edges[end / 2].from;
        uint8_t existing_id = vertex_ids[*vertex];
        old_ids[n_vertices] = *vertex;
        n_vertices += existing_id == 0;
        *vertex = (vertex_ids[*vertex] = existing_id != 0 ? existing_id : (uint8_t)n_vertices) - 1U;
    }
    for (size_t v = 0; v < n_vertices; v++)
        vertex_ids[old_ids[v]] = 0;
    return n_vertices;
}

static void normalize_graph(const Arc *arcs, TypedEdge *edges, size_t n_edges, uint8_t *vertex_ids)
{
    size_t n_vertices = renumber_vertices(edges, n_edges, vertex_ids);
    uint32_t first_colours[MAX_NORMALIZED_VERTICES];
    uint32_t second_colours[MAX_NORMALIZED_VERTICES];
    memset(first_colours, 0, n_vertices * sizeof *first_colours);
    memset(second_colours, 0, n_vertices * sizeof *second_colours);
    for (const TypedEdge *edge = edges; edge < edges + n_edges; edge++) {
        first_colours[edge->from] += hash_arc_colour(edge->type, edge->type * 0x85ebca6bU + 1);
        first_colours[edge->to] += hash_arc_colour(arcs[edge->type].reverse_arc,
                                                   arcs[edge->type].reverse_arc * 0x85ebca6bU + 1);
    }
    for (const TypedEdge *edge = edges; edge < edges + n_edges; edge++) {
        second_colours[edge->from] += hash_arc_colour(edge->type, first_colours[edge->to]);
        second_colours[edge->to] +=
            hash_arc_colour(arcs[edge->type].reverse_arc, first_colours[edge->from]);
    }
    int32_t keys[MAX_NORMALIZED_VERTICES + LANES];
    uint8_t ranks[MAX_NORMALIZED_VERTICES + LANES];
    for (size_t v = 0; v < n_vertices; v++)
        keys[v] = (int32_t)(second_colours[v] >> 9 << 8 | v);
    rank_keys(keys, n_vertices, ranks);
    TypedEdge renumbered_edges[MAX_NORMALIZED_EDGES];
    for (size_t e = 0; e < n_edges; e++) {
        TypedEdge edge = {ranks[edges[e].from], ranks[edges[e].to], edges[e].type};
        if (arcs[edge.type].reverse_arc == edge.type && edge.from > edge.to)
            edge = (TypedEdge){edge.to, edge.from, edge.type};
        renumbered_edges[e] = edge;
        keys[e] = (int32_t)(edge.from << 23 | edge.to << 15 | (edge.type & 0xff) << 7 | e);
    }
    rank_keys(keys, n_edges, ranks);
    for (size_t e = 0; e < n_edges; e++)
        edges[ranks[e]] = renumbered_edges[e];
}

/*
 * Adds the graph with the edge list `edges` to `graph_set` if it is absent. Returns the graph's
 * weights, or nullptr if `budget` is exhausted.
 */
static uint32_t *graph_set_add(GraphSet *graph_set, const void *edges, size_t bytes, uint32_t width,
                               Budget *budget)
{
    size_t next_id = dictionary_get_size(graph_set->graphs);
    size_t id = dictionary_add(graph_set->graphs, edges, bytes);
    if (id < next_id)
        return graph_set->weights + id * width;
    if (id > next_id || !budget_grow(budget, &graph_set->weights, &graph_set->weights_capacity,
                                     (id + 1) * width, sizeof *graph_set->weights))
        return nullptr;
    return memset(graph_set->weights + id * width, 0, width * sizeof *graph_set->weights);
}

static void add_graph(const MergeJob *job, uint32_t graph, GraphSet *graph_set)
{
    const GraphBag *bag = job->subset->bag;
    size_t n_source_edges = bag->starts[graph + 1] - bag->starts[graph];
    if (n_source_edges > graph_set->edges_capacity &&
        !budget_grow(job->budget, &graph_set->edges, &graph_set->edges_capacity, n_source_edges,
                     sizeof(TypedEdge)))
        return;
    size_t n_edges = 0;
    const TypedEdge *source_edges = bag->edges + bag->starts[graph];
    for (const TypedEdge *edge = source_edges; edge < source_edges + n_source_edges; edge++) {
        uint32_t arc = job->subset->arcs[edge->type];
        graph_set->edges[n_edges] = (TypedEdge){edge->from, edge->to, arc};
        n_edges += arc != ARC_NONE;
    }
    if (n_edges == 0)
        return;
    if (n_edges <= MAX_NORMALIZED_EDGES)
        normalize_graph(job->table->arcs, graph_set->edges, n_edges, graph_set->vertex_ids);
    uint32_t *weights = graph_set_add(graph_set, graph_set->edges, n_edges * sizeof(TypedEdge),
                                      bag->width, job->budget);
    if (weights != nullptr)
        graph_bag_add_weights(bag, graph, weights);
}

static void merge_chunk(void *context, size_t chunk, unsigned worker)
{
    MergeJob *job = context;
    const GraphBagSubset *subset = job->subset;
    GraphSet graph_set = job->graph_sets[worker];
    if (graph_set.graphs == nullptr)
        graph_set.graphs = dictionary_new(job->budget);
    if (graph_set.vertex_ids == nullptr)
        graph_set.vertex_ids = budget_alloc0(job->budget, subset->bag->max_vertices, 1);
    size_t end = MIN((chunk + 1) * CHUNK_SIZE, subset->n_graphs);
    for (size_t i = chunk * CHUNK_SIZE; i < end && !budget_is_stopped(job->budget); i++) {
        if (subset->graphs != nullptr)
            graph_bag_prefetch(subset->bag, subset->graphs + i, end - i);
        add_graph(job, subset->graphs != nullptr ? subset->graphs[i] : (uint32_t)i, &graph_set);
    }
    job->graph_sets[worker] = graph_set;
}

static void merge_graph_sets(const GraphSet *source, GraphSet *destination, uint32_t width,
                             Budget *budget)
{
    for (uint32_t id = 0; source->graphs != nullptr && id < dictionary_get_size(source->graphs);
         id++) {
        uint32_t *weights = graph_set_add(destination, dictionary_get_text(source->graphs, id),
                                          dictionary_get_length(source->graphs, id), width, budget);
        if (weights == nullptr)
            return;
        for (uint32_t c = 0; c < width; c++)
            weights[c] += source->weights[(size_t)id * width + c];
    }
}

static void fill_bag(GraphBag *bag, GraphSet *graph_set, Budget *budget)
{
    uint32_t n_graphs = dictionary_get_size(graph_set->graphs);
    bag->starts = budget_alloc0(budget, (size_t)n_graphs + 1, sizeof *bag->starts);
    if (budget_is_stopped(budget))
        return;
    for (uint32_t id = 0; id < n_graphs; id++)
        bag->starts[id + 1] =
            bag->starts[id] + dictionary_get_length(graph_set->graphs, id) / sizeof(TypedEdge);
    bag->edges = budget_alloc(budget, bag->starts[n_graphs], sizeof(TypedEdge));
    for (uint32_t id = 0; bag->edges != nullptr && id < n_graphs; id++)
        memcpy(bag->edges + bag->starts[id], dictionary_get_text(graph_set->graphs, id),
               dictionary_get_length(graph_set->graphs, id));
    bag->weights = g_steal_pointer(&graph_set->weights);
    bag->n_graphs = n_graphs;
}

bool graph_bag_merge(const GraphBagSubset *subset, const ArcTable *table, unsigned n_threads,
                     GraphBag *merged_bag, Budget *budget)
{
    MergeJob job = {subset, table, budget, {{.graphs = dictionary_new(budget)}}};
    *merged_bag =
        (GraphBag){.max_vertices = subset->bag->max_vertices, .width = subset->bag->width};
    parallel_for(n_threads, (subset->n_graphs + CHUNK_SIZE - 1) / CHUNK_SIZE, merge_chunk, &job);
    for (unsigned worker = 1; worker < PARALLEL_MAX_THREADS; worker++) {
        if (!budget_is_stopped(budget))
            merge_graph_sets(&job.graph_sets[worker], job.graph_sets, merged_bag->width, budget);
        graph_set_clear(&job.graph_sets[worker]);
    }
    fill_bag(merged_bag, job.graph_sets, budget);
    graph_set_clear(job.graph_sets);
    return !budget_is_stopped(budget);
}
