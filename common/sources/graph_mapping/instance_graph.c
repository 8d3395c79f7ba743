#include "common/sources/graph_mapping/instance_graph.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/sources/graph_mapping/label_path.h"

/* Keys arrive in random order, so their hash slots are prefetched this many rows ahead. */
enum { PREFETCH_ROWS = 12 };

static const MappingClass *get_class(const InstanceGraph *graph, size_t index)
{
    return graph->rows->mapping->classes->pdata[index];
}

static uint32_t get_row_count(const InstanceGraph *graph, const MappingClass *class)
{
    return graph->rows->classes[class->index].n_rows;
}

static uint32_t *get_row_labels(const InstanceGraph *graph, const MappingClass *class)
{
    return (void *)graph->rows->classes[class->index].labels.data;
}

static const TextKey *get_key_values(const InstanceGraph *graph, const ClassKey *key)
{
    return (const void *)graph->rows->keys[key->index].data;
}

static bool allocate_graph(InstanceGraph *graph, GError **error)
{
    const Mapping *mapping = graph->rows->mapping;
    Budget *budget = graph->rows->budget;
    uint64_t n_vertices = 0;
    uint64_t n_edges = 0;
    for (guint i = 0; i < mapping->classes->len; i++) {
        const MappingClass *class = get_class(graph, i);
        uint32_t n_rows = get_row_count(graph, class);
        for (size_t link = 0; link < class->n_links; link++)
            graph->link_targets[class->first_link + link] =
                budget_alloc(budget, n_rows, sizeof(uint32_t));
        n_edges += n_rows * (class->kind == CLASS_RELATION ? 1 : class->n_links);
        if (class->kind == CLASS_MASTER_DATA || class->kind == CLASS_TRANSACTIONAL) {
            graph->vertices[i] = budget_alloc(budget, n_rows, sizeof(uint32_t));
            n_vertices += n_rows;
        }
    }
    if (MAX(n_vertices, n_edges) > INT32_MAX)
        return error_set(
            error, ERROR_BAD_DATA,
            "%s: the data exceeds the limit of %d rows or links; split it into several sites",
            mapping->name, INT32_MAX);
    graph->labels = budget_alloc(budget, n_vertices, sizeof(uint32_t));
    return budget_check(budget, error);
}

/* Converts the label ids of the rows of `class` to graph-wide ids. */
static bool remap_labels(InstanceGraph *graph, const MappingClass *class)
{
    const Dictionary *class_paths = graph->rows->classes[class->index].label_paths;
    budget_auto uint32_t *ids =
        budget_alloc(graph->rows->budget, dictionary_get_size(class_paths), sizeof *ids);
    if (ids == nullptr)
        return false;
    for (uint32_t id = 0; id < dictionary_get_size(class_paths); id++)
        ids[id] = dictionary_add(graph->label_paths, dictionary_get_text(class_paths, id),
                                 dictionary_get_length(class_paths, id));
    uint32_t *labels = get_row_labels(graph, class);
    for (uint32_t row = 0; row < get_row_count(graph, class); row++)
        labels[row] = ids[labels[row]];
    return true;
}

static void add_vertex(InstanceGraph *graph, const MappingClass *class, uint32_t row)
{
    graph->labels[graph->n_vertices] = get_row_labels(graph, class)[row];
    graph->vertices[class->index][row] = graph->n_vertices++;
}

static void add_vertices(InstanceGraph *graph, const MappingClass *class)
{
    for (uint32_t row = 0; row < get_row_count(graph, class); row++)
        add_vertex(graph, class, row);
}

/*
 * Assigns a vertex to each row of `class`, merging rows with equal business keys. `vertex_by_key`
 * maps the business keys of the original class and its copies to vertices. The original class is
 * added first.
 */
static bool merge_class_vertices(InstanceGraph *graph, const MappingClass *class,
                                 KeyTable *vertex_by_key, GPtrArray *notes, GError **error)
{
    const TextKey *keys = get_key_values(graph, class->business_key);
    uint32_t first_vertex = graph->n_vertices;
    for (uint32_t row = 0; row < get_row_count(graph, class); row++) {
        KeySlot *slot =
            keys[row].high != 0 ? key_table_find_slot(vertex_by_key, keys[row]) : nullptr;
        if (slot == nullptr || slot->key.high == 0) {
            if (slot != nullptr &&
                !key_table_insert(vertex_by_key, slot, keys[row], graph->n_vertices))
                return budget_check(graph->rows->budget, error);
            add_vertex(graph, class, row);
            continue;
        }
        graph->vertices[class->index][row] = slot->value;
        if (slot->value < first_vertex ||
            graph->labels[slot->value] == get_row_labels(graph, class)[row])
            continue;
        g_autofree char *columns = mapping_format_key(class, class->business_key);
        error_set(error, ERROR_BAD_DATA,
                  "row %u of %s has the business key (%s) of an earlier row, but a different label",
                  row + 1, class->name, columns);
        return mapping_add_error_context(graph->rows->mapping, class->business_key->line, error);
    }
    if (class->original_class != nullptr && graph->n_vertices > first_vertex)
        g_ptr_array_add(
            notes,
            g_strdup_printf(
                "%u of the %u rows of %s match no %s by business key, and become separate vertices",
                graph->n_vertices - first_vertex, get_row_count(graph, class), class->name,
                class->original_class->name));
    return true;
}

static bool merge_equivalent_classes(InstanceGraph *graph, const MappingClass *original_class,
                                     GPtrArray *notes, GError **error)
{
    g_auto(KeyTable) vertex_by_key = {0};
    if (!key_table_init(&vertex_by_key, get_row_count(graph, original_class), graph->rows->budget))
        return budget_check(graph->rows->budget, error);
    bool ok = merge_class_vertices(graph, original_class, &vertex_by_key, notes, error);
    for (guint i = 0; ok && i < graph->rows->mapping->classes->len; i++) {
        if (get_class(graph, i)->original_class == original_class)
            ok = merge_class_vertices(graph, get_class(graph, i), &vertex_by_key, notes, error);
    }
    return ok;
}

static bool assign_vertex_numbers(InstanceGraph *graph, GPtrArray *notes, GError **error)
{
    guint n_classes = graph->rows->mapping->classes->len;
    for (guint i = 0; i < n_classes; i++)
        remap_labels(graph, get_class(graph, i));
    if (!budget_check(graph->rows->budget, error))
        return false;
    for (guint i = 0; i < n_classes; i++) {
        const MappingClass *class = get_class(graph, i);
        if (class->kind != CLASS_MASTER_DATA || class->original_class != nullptr)
            continue;
        if (class->business_key == nullptr)
            add_vertices(graph, class);
        else if (!merge_equivalent_classes(graph, class, notes, error))
            return false;
    }
    graph->n_master_data_vertices = graph->n_vertices;
    for (guint i = 0; i < n_classes; i++) {
        if (get_class(graph, i)->kind == CLASS_TRANSACTIONAL)
            add_vertices(graph, get_class(graph, i));
    }
    return true;
}

static inline KeySlot *find_slot_with_prefetch(const KeyTable *table, const TextKey *keys,
                                               uint32_t row, uint32_t n_rows)
{
    if (row + PREFETCH_ROWS < n_rows)
        __builtin_prefetch(
            &table->slots[key_table_get_home_slot(table, keys[row + PREFETCH_ROWS])]);
    return key_table_find_slot(table, keys[row]);
}

/* A task that resolves all links to one target key. */
typedef struct {
    const MappingClass *class;
    const ClassKey *key;
    GError *failure;
} Join;

typedef struct {
    const InstanceGraph *graph;
    GArray *joins;
    uint32_t *n_dangling_keys; /* The number of dangling keys of each link. */
} JoinContext;

static bool build_key_index(const InstanceGraph *graph, Join *join, KeyTable *index)
{
    const TextKey *keys = get_key_values(graph, join->key);
    const uint32_t *vertices = graph->vertices[join->class->index];
    uint32_t n_rows = get_row_count(graph, join->class);
    if (!key_table_init(index, n_rows, graph->rows->budget))
        return false;
    for (uint32_t row = 0; row < n_rows; row++) {
        if (keys[row].high == 0)
            continue;
        KeySlot *slot = find_slot_with_prefetch(index, keys, row, n_rows);
        if (slot->key.high == 0) {
            if (!key_table_insert(index, slot, keys[row], vertices[row]))
                return false;
        } else if (slot->value != vertices[row]) {
            g_autofree char *columns = mapping_format_key(join->class, join->key);
            error_set(
                &join->failure, ERROR_BAD_DATA,
                "row %u of %s has the same %s as an earlier row, so a link to it is ambiguous",
                row + 1, join->class->name, columns);
            return mapping_add_error_context(graph->rows->mapping, join->key->line, &join->failure);
        }
    }
    return true;
}

static void run_join(void *context, size_t task, [[maybe_unused]] unsigned worker)
{
    const JoinContext *join_context = context;
    const InstanceGraph *graph = join_context->graph;
    const GPtrArray *links = graph->rows->mapping->links;
    Join *join = &g_array_index(join_context->joins, Join, task);
    g_auto(KeyTable) index = {0};
    if (!build_key_index(graph, join, &index))
        return;
    for (guint i = 0; i < links->len && !budget_is_stopped(graph->rows->budget); i++) {
        const ClassLink *link = links->pdata[i];
        if (link->target_key != join->key)
            continue;
        const TextKey *keys = get_key_values(graph, link->key);
        uint32_t n_rows = get_row_count(graph, link->origin);
        for (uint32_t row = 0; row < n_rows; row++) {
            const KeySlot *slot = find_slot_with_prefetch(&index, keys, row, n_rows);
            graph->link_targets[i][row] = slot->key.high != 0 ? slot->value : NO_VERTEX;
            if (slot->key.high == 0 && keys[row].high != 0)
                join_context->n_dangling_keys[i]++;
        }
    }
}

static void warn_about_dangling_keys(const JoinContext *join_context, GPtrArray *notes)
{
    const GPtrArray *links = join_context->graph->rows->mapping->links;
    for (guint i = 0; i < links->len; i++) {
        const ClassLink *link = links->pdata[i];
        g_autofree char *columns = mapping_format_key(link->origin, link->key);
        if (join_context->n_dangling_keys[i] > 0)
            g_ptr_array_add(
                notes,
                g_strdup_printf("dangling keys: in %u of the %u rows of %s, %s references no %s",
                                join_context->n_dangling_keys[i],
                                get_row_count(join_context->graph, link->origin),
                                link->origin->name, columns, link->target->name));
    }
}

static bool resolve_links(const InstanceGraph *graph, unsigned threads, GPtrArray *notes,
                          GError **error)
{
    const Mapping *mapping = graph->rows->mapping;
    g_autoptr(GArray) joins = g_array_new(false, false, sizeof(Join));
    for (guint i = 0; i < mapping->classes->len; i++) {
        const MappingClass *class = get_class(graph, i);
        for (guint k = 0; k < class->keys->len; k++) {
            const ClassKey *key = class->keys->pdata[k];
            if (key->is_target)
                g_array_append_vals(joins, &(Join){class, key, nullptr}, 1);
        }
    }
    g_autofree uint32_t *n_dangling_keys = g_new0(uint32_t, mapping->links->len + 1);
    JoinContext join_context = {graph, joins, n_dangling_keys};
    parallel_for(threads, joins->len, run_join, &join_context);
    bool ok = budget_check(graph->rows->budget, error);
    for (guint i = 0; i < joins->len; i++) {
        g_autoptr(GError) failure = g_array_index(joins, Join, i).failure;
        if (ok && failure != nullptr) {
            g_propagate_error(error, g_steal_pointer(&failure));
            ok = false;
        }
    }
    warn_about_dangling_keys(&join_context, notes);
    return ok;
}

static void add_edge_sets(InstanceGraph *graph, const MappingClass *class)
{
    ClassLink *const *links = (ClassLink **)graph->rows->mapping->links->pdata;
    size_t first = class->first_link;
    if (class->kind == CLASS_RELATION) {
        EdgeSet set = {graph->link_targets[first],
                       graph->link_targets[first + 1],
                       get_row_labels(graph, class),
                       0,
                       get_row_count(graph, class),
                       class->is_hidden || links[first]->target->is_hidden ||
                           links[first + 1]->target->is_hidden};
        g_array_append_val(graph->edge_sets, set);
        return;
    }
    for (size_t i = first; i < first + class->n_links; i++) {
        EdgeSet set = {graph->vertices[class->index],
                       graph->link_targets[i],
                       nullptr,
                       dictionary_add(graph->label_paths, links[i]->label, strlen(links[i]->label)),
                       get_row_count(graph, class),
                       class->is_hidden || links[i]->target->is_hidden};
        g_array_append_val(graph->edge_sets, set);
    }
    buffer_clear(&graph->rows->classes[class->index].labels);
}

InstanceGraph *instance_graph_new(MappedRows *rows, unsigned threads, GPtrArray *notes,
                                  GError **error)
{
    const Mapping *mapping = rows->mapping;
    g_autoptr(InstanceGraph) graph = g_new(InstanceGraph, 1);
    *graph = (InstanceGraph){.rows = rows,
                             .label_paths = dictionary_new(rows->budget),
                             .vertices = g_new0(uint32_t *, mapping->classes->len),
                             .link_targets = g_new0(uint32_t *, mapping->links->len + 1),
                             .edge_sets = g_array_new(false, false, sizeof(EdgeSet))};
    if (!label_paths_check(rows, error) || !allocate_graph(graph, error) ||
        !assign_vertex_numbers(graph, notes, error) || !resolve_links(graph, threads, notes, error))
        return nullptr;
    for (size_t i = 0; i < mapping->n_keys; i++)
        buffer_clear(&rows->keys[i]);
    for (guint i = 0; i < mapping->classes->len; i++)
        add_edge_sets(graph, get_class(graph, i));
    return budget_check(rows->budget, error) ? g_steal_pointer(&graph) : nullptr;
}

void instance_graph_free(InstanceGraph *graph)
{
    if (graph == nullptr)
        return;
    for (guint i = 0; i < graph->rows->mapping->classes->len; i++)
        budget_free(graph->vertices[i]);
    for (guint i = 0; i < graph->rows->mapping->links->len; i++)
        budget_free(graph->link_targets[i]);
    g_free(graph->vertices);
    g_free(graph->link_targets);
    g_array_unref(graph->edge_sets);
    budget_free(graph->labels);
    dictionary_free(graph->label_paths);
    g_free(graph);
}
