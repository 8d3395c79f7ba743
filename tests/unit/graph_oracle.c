/*
 * Enumerates every connected edge set of every graph, adding one edge at a time and pruning only
 * infrequent patterns. The canonical string of a pattern is its minimum encoding over all vertex
 * orders.
 */
#include "tests/unit/graph_oracle.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_EDGES = 24, MAX_VERTICES = MAX_EDGES + 1, UNASSIGNED = 0xff };

typedef struct {
    uint8_t positions[MAX_VERTICES];
} VertexOrder;

/*
 * An ascending list of edges of one graph. The struct is used as a hash key, so unused elements are
 * zero.
 */
typedef struct {
    uint16_t graph, n_edges;
    uint16_t edges[MAX_EDGES];
} EdgeSubset;

typedef struct {
    OraclePattern *parent_pattern, *extended_pattern;
} PatternExtension;

/* The encoding of one vertex: its label, its self-loops and its edges to earlier vertices. */
typedef struct {
    uint32_t words[1 + MAX_EDGES + 1];
} VertexCode;

static int compare_code_words(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint32_t));
}

/*
 * Encodes `vertex` in `code`. Returns false if `vertex` is not adjacent to a vertex that precedes
 * it in `order`.
 */
static bool encode_vertex(Graph graph, bool is_directed, const VertexOrder *order, uint32_t vertex,
                          VertexCode *code)
{
    size_t n_words = 0;
    bool is_adjacent = order->positions[vertex] == 0;
    *code = (VertexCode){{graph.labels[vertex] + 1}};
    for (const GraphEdge *edge = graph.edges; edge < graph.edges + graph.n_edges; edge++) {
        uint32_t neighbor = edge->from == vertex ? edge->to : edge->from;
        if ((edge->from != vertex && edge->to != vertex) ||
            order->positions[neighbor] == UNASSIGNED)
            continue;
        is_adjacent |= neighbor != vertex;
        code->words[++n_words] = (edge->label + 1) << 8 |
                                 (uint32_t)order->positions[neighbor] << 1 |
                                 (is_directed && edge->from == vertex);
    }
    qsort(code->words + 1, n_words, sizeof(uint32_t), compare_code_words);
    return is_adjacent;
}

static GArray *extend_vertex_orders(Graph graph, bool is_directed, const GArray *vertex_orders,
                                    uint8_t position, VertexCode *min_code)
{
    GArray *minimal_orders = g_array_new(FALSE, FALSE, sizeof(VertexOrder));
    for (guint i = 0; i < vertex_orders->len * graph.n_vertices; i++) {
        VertexOrder order = g_array_index(vertex_orders, VertexOrder, i / graph.n_vertices);
        uint32_t vertex = i % graph.n_vertices;
        VertexCode code;
        if (order.positions[vertex] != UNASSIGNED)
            continue;
        order.positions[vertex] = position;
        if (!encode_vertex(graph, is_directed, &order, vertex, &code))
            continue;
        int comparison = minimal_orders->len > 0 ? memcmp(&code, min_code, sizeof code) : -1;
        if (comparison < 0) {
            g_array_set_size(minimal_orders, 0);
            *min_code = code;
        }
        if (comparison <= 0)
            g_array_append_val(minimal_orders, order);
    }
    return minimal_orders;
}

char *graph_oracle_canonicalize(Graph graph, bool is_directed)
{
    if (graph.n_edges > MAX_EDGES || graph.n_vertices > MAX_VERTICES)
        return g_strdup("too large");
    GString *name = g_string_new(nullptr);
    g_autoptr(GArray) vertex_orders = g_array_new(FALSE, FALSE, sizeof(VertexOrder));
    memset(g_array_set_size(vertex_orders, 1)->data, UNASSIGNED, sizeof(VertexOrder));
    for (uint32_t position = 0; position < graph.n_vertices; position++) {
        VertexCode min_code = {{0}};
        g_autoptr(GArray) previous_orders = g_steal_pointer(&vertex_orders);
        vertex_orders =
            extend_vertex_orders(graph, is_directed, previous_orders, (uint8_t)position, &min_code);
        for (const uint32_t *word = min_code.words; *word != 0; word++)
            g_string_append_printf(name, "%x ", *word);
        g_string_append_c(name, '|');
    }
    return g_string_free(name, FALSE);
}

static uint32_t intern_vertex(uint32_t *vertices, uint32_t *n_vertices, uint32_t vertex)
{
    uint32_t position = 0;
    while (position < *n_vertices && vertices[position] != vertex)
        position++;
    *n_vertices += position == *n_vertices;
    vertices[position] = vertex;
    return position;
}

static uint64_t get_label_bit(uint32_t label)
{
    return label < 64 ? UINT64_C(1) << label : 0;
}

static OraclePattern *count_subset(GHashTable *patterns, Graph graph, const EdgeSubset *subset,
                                   bool is_directed)
{
    uint32_t labels[MAX_VERTICES];
    GraphEdge edges[MAX_EDGES];
    Graph subgraph = {labels, edges, 0, subset->n_edges, 0, nullptr};
    OraclePattern new_pattern = {.n_edges = subset->n_edges};
    for (uint32_t i = 0; i < subset->n_edges; i++) {
        edges[i] = graph.edges[subset->edges[i]];
        edges[i].from = intern_vertex(labels, &subgraph.n_vertices, edges[i].from);
        edges[i].to = intern_vertex(labels, &subgraph.n_vertices, edges[i].to);
        new_pattern.labels |= get_label_bit(edges[i].label);
    }
    for (uint32_t v = 0; v < subgraph.n_vertices; v++) {
        labels[v] = graph.labels[labels[v]];
        new_pattern.labels |= get_label_bit(labels[v]);
    }
    g_autofree char *name = graph_oracle_canonicalize(subgraph, is_directed);
    OraclePattern *pattern = g_hash_table_lookup(patterns, name);
    if (pattern == nullptr)
        g_hash_table_insert(patterns, g_steal_pointer(&name),
                            pattern = g_memdup2(&new_pattern, sizeof new_pattern));
    /* Subsets are visited in graph order, so each graph is counted once. */
    pattern->count += pattern->last_graph != subset->graph + 1U;
    pattern->last_graph = subset->graph + 1U;
    return pattern;
}

/*
 * Adds edge `index` to `subset`. Returns false if the edge is already in `subset` or is not
 * adjacent to any edge of `subset`.
 */
static bool add_edge(Graph graph, EdgeSubset *subset, uint16_t index)
{
    GraphEdge new_edge = graph.edges[index];
    bool is_adjacent = subset->n_edges == 0;
    for (uint32_t i = 0; i < subset->n_edges; i++) {
        GraphEdge edge = graph.edges[subset->edges[i]];
        if (subset->edges[i] == index)
            return false;
        is_adjacent |= edge.from == new_edge.from || edge.from == new_edge.to ||
                       edge.to == new_edge.from || edge.to == new_edge.to;
    }
    if (!is_adjacent)
        return false;
    if (subset->n_edges == MAX_EDGES)
        g_error("a pattern is too large for brute force");
    uint32_t position = subset->n_edges++;
    for (; position > 0 && subset->edges[position - 1] > index; position--)
        subset->edges[position] = subset->edges[position - 1];
    subset->edges[position] = index;
    return true;
}

typedef struct {
    const Graph *graphs;
    bool is_directed;
    GHashTable *patterns;
    GArray *extensions;
} OracleSearch;

typedef struct {
    EdgeSubset subset;
    OraclePattern *pattern;
} Occurrence;

static GArray *extend_occurrences(const OracleSearch *search, const GArray *level,
                                  uint32_t min_count)
{
    GArray *next_level = g_array_new(FALSE, FALSE, sizeof(Occurrence));
    g_autoptr(GHashTable) visited_subsets =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, nullptr);
    for (guint i = 0; i < level->len; i++) {
        const Occurrence *parent = &g_array_index(level, Occurrence, i);
        Graph graph = search->graphs[parent->subset.graph];
        bool is_frequent = parent->pattern == nullptr || parent->pattern->count >= min_count;
        for (uint32_t edge = 0; is_frequent && edge < graph.n_edges; edge++) {
            Occurrence child = *parent;
            if (!add_edge(graph, &child.subset, (uint16_t)edge))
                continue;
            g_autoptr(GBytes) key = g_bytes_new(&child.subset, sizeof child.subset);
            child.pattern = g_hash_table_lookup(visited_subsets, key);
            if (child.pattern == nullptr) {
                child.pattern =
                    count_subset(search->patterns, graph, &child.subset, search->is_directed);
                g_hash_table_insert(visited_subsets, g_steal_pointer(&key), child.pattern);
                g_array_append_val(next_level, child);
            }
            if (parent->pattern != nullptr)
                g_array_append_vals(search->extensions,
                                    &(PatternExtension){parent->pattern, child.pattern}, 1);
        }
    }
    return next_level;
}

static gboolean is_infrequent_pattern([[maybe_unused]] void *name, void *pattern, void *min_count)
{
    return ((const OraclePattern *)pattern)->count < *(const uint32_t *)min_count;
}

GHashTable *graph_oracle_mine(const Graph *graphs, size_t n_graphs, bool is_directed,
                              uint32_t min_count)
{
    g_autoptr(GArray) extensions = g_array_new(FALSE, FALSE, sizeof(PatternExtension));
    OracleSearch search = {graphs, is_directed,
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                           extensions};
    g_autoptr(GArray) level = g_array_new(FALSE, FALSE, sizeof(Occurrence));
    for (size_t i = 0; i < n_graphs; i++)
        g_array_append_vals(level, &(Occurrence){.subset.graph = (uint16_t)i}, 1);
    while (level->len > 0) {
        g_autoptr(GArray) previous_level = g_steal_pointer(&level);
        level = extend_occurrences(&search, previous_level, min_count);
    }
    for (guint i = 0; i < extensions->len; i++) {
        PatternExtension extension = g_array_index(extensions, PatternExtension, i);
        extension.parent_pattern->max_extension_count =
            MAX(extension.parent_pattern->max_extension_count, extension.extended_pattern->count);
    }
    g_hash_table_foreach_remove(search.patterns, is_infrequent_pattern, &min_count);
    return search.patterns;
}
