#include "common/dataset/graph_builder.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/dataset/graph_store.h"

#define ID_FAILED UINT32_MAX
/* Sentinel values that are stored instead of a label. */
#define LABEL_IGNORED (UINT32_MAX - 1)
#define LABEL_PENDING                                                                              \
    (UINT32_MAX - 2) /* The vertex is referenced by an edge, but not declared yet. */

enum { MAX_NUMBER_DIGITS = 18 };

typedef struct {
    uint32_t vertex;
    uint64_t location;
} ForwardReference;

struct GraphBuilder {
    SegmentBuilder *segment;
    Budget *budget;
    GraphStore *store;
    KeyTable label_cache;     /* Maps raw text to its label id. */
    uint32_t *label_item_ids; /* Item ids, indexed by label. */
    size_t n_vertices, n_edges;
    size_t items_capacity, vertices_capacity, edges_capacity, starts_capacity[2];

    /*
     * The offsets of the current graph's first vertex and first edge. The vertex id table is unused
     * while the ids are consecutive integers.
     */
    size_t first_vertex, first_edge;
    uint64_t first_numeric_id;
    KeyTable vertex_ids;
    Buffer forward_references; /* The first reference to each vertex that was not declared yet. */
    bool has_ignored_vertices;
};

static bool grow_array(GraphBuilder *builder, void *array, size_t *capacity, size_t min_capacity,
                       size_t size, GError **error)
{
    if (G_LIKELY(min_capacity <= *capacity))
        return true;
    if (min_capacity > INT32_MAX)
        return error_set(
            error, ERROR_BAD_DATA,
            "the data exceeds the limit of %d vertices or edges; split the data into several sites",
            INT32_MAX);
    return budget_grow(builder->budget, array, capacity, min_capacity, size) ||
           budget_check(builder->budget, error);
}

/* Records the vertex and edge offsets at which the open graph starts. */
static bool record_graph_start(GraphBuilder *builder, GError **error)
{
    GraphStore *store = builder->store;
    size_t index = builder->segment->n_baskets;
    size_t *capacity = builder->starts_capacity;
    if (!grow_array(builder, &store->vertex_starts, &capacity[0], index + 1, sizeof(uint32_t),
                    error) ||
        !grow_array(builder, &store->edge_starts, &capacity[1], index + 1, sizeof(uint32_t), error))
        return false;
    store->vertex_starts[index] = (uint32_t)(builder->first_vertex = builder->n_vertices);
    store->edge_starts[index] = (uint32_t)(builder->first_edge = builder->n_edges);
    return true;
}

GraphBuilder *graph_builder_new(SegmentBuilder *segment)
{
    GraphBuilder *builder = g_new0(GraphBuilder, 1);
    builder->segment = segment;
    builder->budget = builder->forward_references.budget = segment->budget;
    GraphStore *store = builder->store = segment->graphs = g_new0(GraphStore, 1);
    store->labels = dictionary_new(builder->budget);
    /*
     * If an allocation fails here, the error is recorded in the budget, and the next call on the
     * builder reports that error.
     */
    grow_array(builder, &store->vertex_labels, &builder->vertices_capacity, 1, sizeof(uint32_t),
               nullptr);
    grow_array(builder, &store->edges, &builder->edges_capacity, 1, sizeof(GraphEdge), nullptr);
    record_graph_start(builder, nullptr);
    return builder;
}

void graph_builder_free(GraphBuilder *builder)
{
    if (builder == nullptr)
        return;
    key_table_clear(&builder->label_cache);
    key_table_clear(&builder->vertex_ids);
    budget_free(builder->label_item_ids);
    buffer_clear(&builder->forward_references);
    g_free(builder);
}

static uint32_t report_budget_error(const GraphBuilder *builder, GError **error)
{
    budget_check(builder->budget, error);
    return ID_FAILED;
}

static uint32_t intern_label(GraphBuilder *builder, Cell raw_label, GError **error)
{
    g_autofree char *normalized = item_normalize(raw_label.text, raw_label.length, false, error);
    if (normalized == nullptr)
        return ID_FAILED;
    uint32_t item =
        segment_builder_intern_item(builder->segment, raw_label.text, raw_label.length, error);
    if (item == SEGMENT_INVALID_ITEM)
        return ID_FAILED;
    if (item == SEGMENT_NO_ITEM && *normalized != '\0')
        return LABEL_IGNORED;
    const char *text =
        *normalized != '\0' ? dictionary_get_text(builder->segment->items, item) : "";
    if (strlen(text) > GRAPH_LABEL_MAX_BYTES) {
        error_set(error, ERROR_BAD_DATA, "a graph label exceeds the limit of %d bytes",
                  GRAPH_LABEL_MAX_BYTES);
        return ID_FAILED;
    }
    uint32_t label = dictionary_add(builder->store->labels, text, strlen(text));
    if (label == DICTIONARY_NONE)
        return report_budget_error(builder, error);
    if (!grow_array(builder, &builder->label_item_ids, &builder->items_capacity, (size_t)label + 1,
                    sizeof *builder->label_item_ids, error))
        return ID_FAILED;
    builder->label_item_ids[label] = item;
    return label;
}

static inline TextKey cell_to_key(Cell text)
{
    return text.length > 0 ? text_key_from_text(text.text, text.length)
                           : text_key_from_text(" ", 1);
}

static inline uint32_t find_label(GraphBuilder *builder, Cell raw_label, GError **error)
{
    KeyTable *label_cache = &builder->label_cache;
    if (G_UNLIKELY(label_cache->slots == nullptr) &&
        !key_table_init(label_cache, 0, builder->budget))
        return report_budget_error(builder, error);
    TextKey key = cell_to_key(raw_label);
    KeySlot *slot = key_table_find_slot(label_cache, key);
    if (G_LIKELY(slot->key.high != 0))
        return slot->value;
    uint32_t label = intern_label(builder, raw_label, error);
    return label == ID_FAILED || key_table_insert(label_cache, slot, key, label)
               ? label
               : report_budget_error(builder, error);
}

static uint32_t add_vertex(GraphBuilder *builder, GError **error)
{
    if (!grow_array(builder, &builder->store->vertex_labels, &builder->vertices_capacity,
                    builder->n_vertices + 1, sizeof(uint32_t), error))
        return ID_FAILED;
    builder->store->vertex_labels[builder->n_vertices] = LABEL_PENDING;
    return (uint32_t)(builder->n_vertices++ - builder->first_vertex);
}

/* Parses `id` as a decimal integer without leading zeros, since "07" and "7" are different ids. */
static inline bool parse_numeric_id(Cell id, uint64_t *number)
{
    bool is_valid = id.length - 1 < MAX_NUMBER_DIGITS && (id.text[0] != '0' || id.length == 1);
    *number = 0;
    for (size_t i = 0; is_valid && i < id.length; i++) {
        unsigned digit = (unsigned)(id.text[i] - '0');
        is_valid = digit <= 9;
        *number = *number * 10 + digit;
    }
    return is_valid;
}

static bool index_numeric_ids(GraphBuilder *builder, uint32_t n_vertices)
{
    bool ok = key_table_init(&builder->vertex_ids, n_vertices, builder->budget);
    for (uint32_t v = 0; ok && v < n_vertices; v++) {
        char text[MAX_NUMBER_DIGITS + 2];
        int length = g_snprintf(text, sizeof text, "%" PRIu64, builder->first_numeric_id + v);
        TextKey key = text_key_from_text(text, (size_t)length);
        ok = key_table_insert(&builder->vertex_ids, key_table_find_slot(&builder->vertex_ids, key),
                              key, v);
    }
    return ok;
}

G_GNUC_NO_INLINE static uint32_t find_vertex_by_name(GraphBuilder *builder, Cell id, GError **error)
{
    if (id.length == 0) {
        error_set(error, ERROR_BAD_DATA, "the id of a vertex is empty");
        return ID_FAILED;
    }
    if (builder->vertex_ids.slots == nullptr &&
        !index_numeric_ids(builder, (uint32_t)(builder->n_vertices - builder->first_vertex)))
        return report_budget_error(builder, error);
    TextKey key = cell_to_key(id);
    KeySlot *slot = key_table_find_slot(&builder->vertex_ids, key);
    if (slot->key.high != 0)
        return slot->value;
    uint32_t vertex = add_vertex(builder, error);
    return vertex == ID_FAILED || key_table_insert(&builder->vertex_ids, slot, key, vertex)
               ? vertex
               : report_budget_error(builder, error);
}

/* Returns the index of vertex `id` in the open graph. A new vertex is added with LABEL_PENDING. */
static inline uint32_t find_vertex(GraphBuilder *builder, Cell id, GError **error)
{
    size_t n_existing_vertices = builder->n_vertices - builder->first_vertex;
    uint64_t number = 0;
    if (builder->vertex_ids.slots != nullptr || !parse_numeric_id(id, &number))
        return find_vertex_by_name(builder, id, error);
    if (n_existing_vertices == 0)
        builder->first_numeric_id = number;
    uint64_t vertex = number - builder->first_numeric_id;
    if (vertex < n_existing_vertices)
        return (uint32_t)vertex;
    return vertex == n_existing_vertices ? add_vertex(builder, error)
                                         : find_vertex_by_name(builder, id, error);
}

bool graph_builder_add_vertex(GraphBuilder *builder, Cell id, Cell label, GError **error)
{
    uint32_t new_label = find_label(
        builder, builder->segment->graph_label_rules.uses_vertex_ids ? id : label, error);
    uint32_t vertex = new_label != ID_FAILED ? find_vertex(builder, id, error) : ID_FAILED;
    if (vertex == ID_FAILED)
        return false;
    uint32_t *stored_label = &builder->store->vertex_labels[builder->first_vertex + vertex];
    if (*stored_label != LABEL_PENDING && *stored_label != new_label)
        return error_set(error, ERROR_BAD_DATA,
                         "this vertex was already declared with a different label");
    *stored_label = new_label;
    builder->has_ignored_vertices |= new_label == LABEL_IGNORED;
    return true;
}

static inline uint32_t find_endpoint(GraphBuilder *builder, Cell id, uint64_t location,
                                     GError **error)
{
    size_t n_existing_vertices = builder->n_vertices;
    uint32_t vertex = find_vertex(builder, id, error);
    if (G_UNLIKELY(builder->n_vertices > n_existing_vertices))
        buffer_append(&builder->forward_references, &(ForwardReference){vertex, location},
                      sizeof(ForwardReference));
    return vertex;
}

bool graph_builder_add_edge(GraphBuilder *builder, Cell from, Cell to, Cell label,
                            uint64_t location, GError **error)
{
    if (builder->segment->graph_label_rules.ignores_edge_labels)
        label = cell_from_string("");
    GraphEdge edge = {ID_FAILED, ID_FAILED, find_label(builder, label, error)};
    if (edge.label != ID_FAILED)
        edge.from = find_endpoint(builder, from, location, error);
    if (edge.from != ID_FAILED)
        edge.to = find_endpoint(builder, to, location, error);
    if (edge.to == ID_FAILED ||
        !grow_array(builder, &builder->store->edges, &builder->edges_capacity, builder->n_edges + 1,
                    sizeof edge, error))
        return false;
    builder->store->edges[builder->n_edges] = edge;
    builder->n_edges += edge.label != LABEL_IGNORED;
    return true;
}

bool graph_builder_set_category(GraphBuilder *builder, Cell name, GError **error)
{
    return graph_store_set_category(builder->store, builder->segment->n_baskets,
                                    name.length > 0 ? name.text : "", name.length,
                                    builder->segment->fold_case, builder->budget, error);
}

bool graph_builder_set_parent(GraphBuilder *builder, Cell label, Cell parent, GError **error)
{
    uint32_t child_label = find_label(builder, label, error);
    uint32_t parent_label =
        child_label != ID_FAILED ? find_label(builder, parent, error) : ID_FAILED;
    return parent_label != ID_FAILED &&
           (child_label == LABEL_IGNORED || parent_label == LABEL_IGNORED ||
            graph_store_set_parent(builder->store, child_label, parent_label, builder->budget,
                                   error));
}

static bool check_endpoints(const GraphBuilder *builder, uint64_t *location, GError **error)
{
    const uint32_t *labels = builder->store->vertex_labels + builder->first_vertex;
    const ForwardReference *forward_references = (const void *)builder->forward_references.data;
    for (size_t i = 0; i < builder->forward_references.size / sizeof *forward_references; i++) {
        if (labels[forward_references[i].vertex] != LABEL_PENDING)
            continue;
        *location = forward_references[i].location;
        return error_set(error, ERROR_BAD_DATA,
                         "an edge references a vertex that is missing from its graph");
    }
    return true;
}

static bool remove_ignored_vertices(GraphBuilder *builder, GError **error)
{
    uint32_t *labels = builder->store->vertex_labels + builder->first_vertex;
    size_t n_vertices = builder->n_vertices - builder->first_vertex;
    budget_auto uint32_t *new_indexes =
        budget_alloc(builder->budget, n_vertices, sizeof *new_indexes);
    if (new_indexes == nullptr)
        return budget_check(builder->budget, error);
    uint32_t n_retained_vertices = 0;
    for (size_t v = 0; v < n_vertices; v++) {
        new_indexes[v] = labels[v] != LABEL_IGNORED ? n_retained_vertices : LABEL_IGNORED;
        if (labels[v] != LABEL_IGNORED)
            labels[n_retained_vertices++] = labels[v];
    }
    builder->n_vertices = builder->first_vertex + n_retained_vertices;
    GraphEdge *edges = builder->store->edges;
    size_t end = builder->n_edges;
    builder->n_edges = builder->first_edge;
    for (size_t e = builder->first_edge; e < end; e++) {
        GraphEdge edge = {new_indexes[edges[e].from], new_indexes[edges[e].to], edges[e].label};
        if (edge.from != LABEL_IGNORED && edge.to != LABEL_IGNORED)
            edges[builder->n_edges++] = edge;
    }
    return true;
}

static inline void add_label_to_basket(GraphBuilder *builder, uint32_t label)
{
    if (builder->label_item_ids[label] != SEGMENT_NO_ITEM)
        segment_builder_put_item(builder->segment, builder->label_item_ids[label]);
}

static bool fill_basket(GraphBuilder *builder, GError **error)
{
    size_t n_labels =
        builder->n_vertices - builder->first_vertex + builder->n_edges - builder->first_edge;
    if (!segment_builder_reserve(builder->segment, n_labels, error))
        return false;
    for (size_t v = builder->first_vertex; v < builder->n_vertices; v++)
        add_label_to_basket(builder, builder->store->vertex_labels[v]);
    for (size_t e = builder->first_edge; e < builder->n_edges; e++)
        add_label_to_basket(builder, builder->store->edges[e].label);
    return segment_builder_end_basket(builder->segment, error);
}

bool graph_builder_end_graph(GraphBuilder *builder, uint64_t *location, GError **error)
{
    if (!budget_check(builder->budget, error) || !check_endpoints(builder, location, error) ||
        (builder->has_ignored_vertices && !remove_ignored_vertices(builder, error)) ||
        !fill_basket(builder, error))
        return false;
    key_table_clear(&builder->vertex_ids);
    builder->forward_references.size = 0;
    builder->has_ignored_vertices = false;
    if (!record_graph_start(builder, error) ||
        !segment_builder_spill_if_full(builder->segment, error))
        return false;
    uint32_t n_buffered_graphs = builder->segment->n_baskets;
    builder->first_vertex = builder->n_vertices = builder->store->vertex_starts[n_buffered_graphs];
    builder->first_edge = builder->n_edges = builder->store->edge_starts[n_buffered_graphs];
    return true;
}
