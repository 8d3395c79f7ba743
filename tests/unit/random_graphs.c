#include "tests/unit/random_graphs.h"

#include "common/dataset/graph_builder.h"
#include "common/engine/local_site.h"

typedef struct {
    const GraphGeneratorConfig *shape;
    GRand *random;
    GArray *labels, *edges;
    uint32_t first_vertex; /* The first vertex of the component being added. */
} GraphGenerator;

static uint32_t generate_random_index(GRand *random, uint32_t bound)
{
    return (uint32_t)g_rand_int_range(random, 0, (gint32)bound);
}

static uint32_t generate_label(const GraphGenerator *generator)
{
    return generate_random_index(generator->random, generator->shape->label_count);
}

static void add_vertices(GraphGenerator *generator, uint32_t count)
{
    generator->first_vertex = generator->labels->len;
    for (uint32_t i = 0; i < count; i++)
        g_array_append_vals(generator->labels, &(uint32_t){generate_label(generator)}, 1);
}

/* Adds an edge with a random label. The ranges of edge labels and vertex labels overlap. */
static void add_edge(GraphGenerator *generator, uint32_t from, uint32_t to)
{
    GraphEdge edge = {generator->first_vertex + from, generator->first_vertex + to,
                      generate_label(generator) + 1};
    for (guint i = 0; generator->shape->is_simple && i < generator->edges->len; i++) {
        GraphEdge existing_edge = g_array_index(generator->edges, GraphEdge, i);
        if (MIN(existing_edge.from, existing_edge.to) == MIN(edge.from, edge.to) &&
            MAX(existing_edge.from, existing_edge.to) == MAX(edge.from, edge.to))
            return;
    }
    if (from != to || !generator->shape->is_simple)
        g_array_append_val(generator->edges, edge);
}

static bool are_adjacent(uint32_t topology, uint32_t n, uint32_t from, uint32_t to)
{
    switch (topology) {
    case 0: /* Generates a star graph. */
        return from == 0 && to > 0;
    case 1: /* Generates a complete graph. */
        return from < to && to < 5;
    case 2: /* Generates a grid graph with two columns. */
        return to == from + 2 || (to == from + 1 && from % 2 == 0);
    case 3: /* Generates a cycle graph. */
        return to == (from + 1) % n;
    case 4: /* Generates a complete bipartite graph. */
        return from < 2 && to >= 2 && to < 6;
    default: /* Generates self-loops and edges in both directions. */
        return from < 3 && to < 3;
    }
}

static void add_component(GraphGenerator *generator)
{
    const GraphGeneratorConfig *shape = generator->shape;
    uint32_t n =
        shape->max_vertices - generate_random_index(generator->random, shape->max_vertices / 2 + 1);
    uint32_t topology = generate_random_index(generator->random, 6);
    add_vertices(generator, n);
    for (uint32_t pair = 0; shape->is_symmetric && pair < n * n; pair++) {
        if (are_adjacent(topology, n, pair / n, pair % n))
            add_edge(generator, pair / n, pair % n);
    }
    for (uint32_t n_remaining = generate_random_index(generator->random, shape->max_edges + 1);
         n_remaining > 0; n_remaining--) {
        uint32_t from = generate_random_index(generator->random, n);
        add_edge(generator, from, generate_random_index(generator->random, n));
    }
}

/*
 * Pads the graph with extra components, attached by edges with `bridge_label`. Half of these edges
 * attach to the first vertex, which therefore has a very high degree.
 */
static void pad_graph(GraphGenerator *generator, uint32_t bridge_label)
{
    while (generator->labels->len < generator->shape->padded_vertices) {
        if (generate_random_index(generator->random, 4) == 0)
            add_component(generator);
        else
            add_vertices(generator, 1);
        GraphEdge bridge_edge = {
            g_rand_boolean(generator->random)
                ? 0
                : generate_random_index(generator->random, generator->first_vertex),
            generator->first_vertex, bridge_label};
        g_array_append_val(generator->edges, bridge_edge);
    }
}

static Graph make_graph(GraphCollection *collection, const GraphGeneratorConfig *shape,
                        GRand *random)
{
    GraphGenerator generator = {shape, random, g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                g_array_new(FALSE, FALSE, sizeof(GraphEdge)), 0};
    if (generate_random_index(random, 16) > 0)
        add_component(&generator);
    if (generator.labels->len > 0 && shape->padded_vertices > 0 &&
        generate_random_index(random, 3) > 0) {
        g_autofree char *bridge_name =
            g_strdup_printf("tie %u", dictionary_get_size(collection->labels));
        pad_graph(&generator, dictionary_add(collection->labels, bridge_name, strlen(bridge_name)));
    }
    Graph graph = {.n_vertices = generator.labels->len, .n_edges = generator.edges->len};
    graph.labels = (const void *)g_array_free(generator.labels, FALSE);
    graph.edges = (const void *)g_array_free(generator.edges, FALSE);
    return graph;
}

/*
 * Writes `graph` to `builder`, starting at a random vertex, so that isomorphic graphs are numbered
 * differently.
 */
static void store_graph(const GraphCollection *collection, Graph graph, GraphBuilder *builder,
                        GRand *random)
{
    char ids[2][16];
    uint32_t vertex_rotation = generate_random_index(random, graph.n_vertices + 1);
    for (uint32_t i = 0; i < graph.n_vertices; i++) {
        uint32_t v = (vertex_rotation + graph.n_vertices - i) % graph.n_vertices;
        g_snprintf(ids[0], sizeof ids[0], "%u", v);
        graph_builder_add_vertex(
            builder, cell_from_string(ids[0]),
            cell_from_string(dictionary_get_text(collection->labels, graph.labels[v])), nullptr);
    }
    for (uint32_t i = 0; i < graph.n_edges; i++) {
        GraphEdge edge = graph.edges[(vertex_rotation + i) % graph.n_edges];
        g_snprintf(ids[0], sizeof ids[0], "%u", edge.from);
        g_snprintf(ids[1], sizeof ids[1], "%u", edge.to);
        graph_builder_add_edge(
            builder, cell_from_string(ids[0]), cell_from_string(ids[1]),
            cell_from_string(dictionary_get_text(collection->labels, edge.label)), 0, nullptr);
    }
    graph_builder_end_graph(builder, &(uint64_t){0}, nullptr);
}

static void partition_graphs(GraphCollection *collection, GRand *random, Budget *budget)
{
    Segment *segments[COLLECTION_MAX_SITES];
    uint32_t next_graph = 0;
    collection->n_sites = 2 + generate_random_index(random, COLLECTION_MAX_SITES - 1);
    for (uint32_t site = 0; site < collection->n_sites; site++) {
        uint32_t n_remaining = collection->n_graphs - next_graph;
        uint32_t size = generate_random_index(random, 3) == 0
                            ? 0
                            : generate_random_index(random, n_remaining + 1);
        uint32_t end = next_graph + (site + 1 < collection->n_sites ? size : n_remaining);
        g_autoptr(SegmentBuilder) segment = segment_builder_new(nullptr, budget);
        g_autoptr(GraphBuilder) builder = graph_builder_new(segment);
        for (; next_graph < end; next_graph++)
            store_graph(collection, collection->graphs[next_graph], builder, random);
        segments[site] = segment_builder_finish(segment, nullptr);
        collection->sites[site] = snapshot_new(&segments[site], 1, budget, nullptr);
    }
    collection->pooled_snapshot = snapshot_new(segments, collection->n_sites, budget, nullptr);
    for (uint32_t site = 0; site < collection->n_sites; site++)
        segment_unref(segments[site]);
}

GraphCollection *random_graphs_new(const GraphGeneratorConfig *shape, GRand *random)
{
    static const char *const common_labels[COLLECTION_COMMON_LABELS] = {"Z", "a", "", "č"};
    g_autoptr(Budget) budget = budget_new(0, 0);
    GraphCollection *collection = g_new0(GraphCollection, 1);
    collection->labels = dictionary_new(budget);
    for (size_t i = 0; i < COLLECTION_COMMON_LABELS; i++)
        dictionary_add(collection->labels, common_labels[i], strlen(common_labels[i]));
    collection->n_graphs =
        shape->max_graphs - generate_random_index(random, shape->max_graphs / 2 + 1);
    for (uint32_t i = 0; i < collection->n_graphs; i++)
        collection->graphs[i] = make_graph(collection, shape, random);
    partition_graphs(collection, random, budget);
    return collection;
}

GPtrArray *random_graphs_create_sites(const GraphCollection *collection, bool is_pooled,
                                      unsigned thread_count, Budget *budget)
{
    GPtrArray *sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    for (uint32_t site = 0; site < (is_pooled ? 1 : collection->n_sites); site++) {
        g_autofree char *name = g_strdup_printf("s%u", site);
        g_ptr_array_add(
            sites,
            local_site_new(name, is_pooled ? collection->pooled_snapshot : collection->sites[site],
                           false, thread_count, budget));
    }
    return sites;
}

void random_graphs_free(GraphCollection *collection)
{
    for (uint32_t i = 0; i < collection->n_graphs; i++) {
        g_free((void *)collection->graphs[i].labels);
        g_free((void *)collection->graphs[i].edges);
    }
    for (uint32_t site = 0; site < collection->n_sites; site++)
        snapshot_unref(collection->sites[site]);
    snapshot_unref(collection->pooled_snapshot);
    dictionary_free(collection->labels);
    g_free(collection);
}
