#include "common/sources/graph_table.h"

#include <stdlib.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/dataset/graph_builder.h"

/* One row, with its cells as dictionary ids. A vertex row has its id in the COLUMN_USE_SOURCE cell.
 */
typedef struct {
    uint32_t cells[N_COLUMN_USES];
    RowLocation origin;
} GraphEntry;

struct GraphTable {
    const ReadContext *read_context;
    Dictionary *cell_texts;
    /*
     * The graph ids. They are separate from `cell_texts`, so that graphs are ordered by first
     * occurrence.
     */
    Dictionary *graph_ids;
    GraphRowKind row_kind;
    size_t columns[N_COLUMN_USES];
    bool has_vertices, has_endpoint_labels, has_categories;
    GraphEntry *entries;
    size_t n_entries, capacity;
    size_t first_entry; /* Index of the first entry of the table that is being read. */
    RowLocation error_location;
};

GraphTable *graph_table_new(const ReadContext *read_context)
{
    return g_memdup2(&(GraphTable){.read_context = read_context,
                                   .cell_texts = dictionary_new(read_context->budget),
                                   .graph_ids = dictionary_new(read_context->budget)},
                     sizeof(GraphTable));
}

void graph_table_free(GraphTable *table)
{
    if (table == nullptr)
        return;
    dictionary_free(table->cell_texts);
    dictionary_free(table->graph_ids);
    budget_free(table->entries);
    g_free(table);
}

bool graph_table_start(GraphTable *table, GraphRowKind row_kind, Row names, GError **error)
{
    const SourceSpec *spec = table->read_context->spec;
    const char *description = "a table of edges";
    if (!source_options_check_unset(spec, SETTING_BASKET_COLUMN, SETTING_TIME_COLUMN, description,
                                    error) ||
        !source_options_check_unset(spec, SETTING_KEEP_COLUMN, SETTING_WHERE, description, error) ||
        !source_options_check_unset(spec, SETTING_INCREASING_COLUMN, SETTING_INCREASING_COLUMN,
                                    description, error) ||
        !graph_columns_find(spec, row_kind, names, table->columns, error))
        return false;
    table->row_kind = row_kind;
    table->first_entry = table->n_entries;
    table->has_categories |= table->columns[COLUMN_USE_CATEGORY] != NO_COLUMN;
    table->has_vertices |= row_kind == ROW_KIND_VERTEX;
    table->has_endpoint_labels |= table->columns[COLUMN_USE_SOURCE_LABEL] != NO_COLUMN;
    return true;
}

static Dictionary *get_dictionary(const GraphTable *table, GraphColumnUse column_use)
{
    return column_use == COLUMN_USE_GRAPH ? table->graph_ids : table->cell_texts;
}

static Cell get_cell(const GraphTable *table, const GraphEntry *entry, GraphColumnUse column_use)
{
    return (Cell){
        dictionary_get_text(get_dictionary(table, column_use), entry->cells[column_use]),
        dictionary_get_length(get_dictionary(table, column_use), entry->cells[column_use])};
}

bool graph_table_add_row(GraphTable *table, Row row, uint64_t position, GError **error)
{
    Budget *budget = table->read_context->budget;
    GraphEntry entry = {.origin = {table->row_kind, position}};
    for (GraphColumnUse column_use = 0; column_use < N_COLUMN_USES; column_use++) {
        size_t column = table->columns[column_use];
        Cell cell = row_get_cell(row, column);
        if (cell.length == 0 && column_use <= COLUMN_USE_TARGET && column != NO_COLUMN) {
            error_set(error, ERROR_BAD_DATA, "column %zu is empty, but must name a %s", column + 1,
                      column_use == COLUMN_USE_GRAPH ? "graph" : "vertex");
            return error_append_row(error, "row", row);
        }
        entry.cells[column_use] =
            dictionary_add(get_dictionary(table, column_use), cell.text, cell.length);
        if (entry.cells[column_use] == DICTIONARY_NONE)
            return budget_check(budget, error);
    }
    if (!budget_grow(budget, &table->entries, &table->capacity, table->n_entries + 1, sizeof entry))
        return budget_check(budget, error);
    table->entries[table->n_entries++] = entry;
    return true;
}

/*
 * Orders entries by graph, then vertices before edges, then by vertex id. Vertices are thus
 * numbered in lexicographic order, so that the row order cannot affect the dataset version.
 */
static int compare_entries(const void *a, const void *b, void *cell_texts)
{
    const GraphEntry *left = a;
    const GraphEntry *right = b;
    if (left->cells[COLUMN_USE_GRAPH] != right->cells[COLUMN_USE_GRAPH])
        return left->cells[COLUMN_USE_GRAPH] < right->cells[COLUMN_USE_GRAPH] ? -1 : 1;
    if (left->origin.row_kind != right->origin.row_kind)
        return left->origin.row_kind == ROW_KIND_VERTEX ? -1 : 1;
    for (GraphColumnUse column_use = COLUMN_USE_SOURCE; column_use <= COLUMN_USE_TARGET;
         column_use++) {
        if (left->cells[column_use] != right->cells[column_use])
            return strcmp(dictionary_get_text(cell_texts, left->cells[column_use]),
                          dictionary_get_text(cell_texts, right->cells[column_use]));
    }
    return (left->origin.position > right->origin.position) -
           (left->origin.position < right->origin.position);
}

static bool add_entry(const GraphTable *table, const GraphEntry *entry, GraphBuilder *graphs,
                      GError **error)
{
    Cell cells[N_COLUMN_USES];
    for (GraphColumnUse column_use = 0; column_use < N_COLUMN_USES; column_use++)
        cells[column_use] = get_cell(table, entry, column_use);
    if (entry->origin.row_kind == ROW_KIND_VERTEX)
        return graph_builder_add_vertex(graphs, cells[COLUMN_USE_SOURCE], cells[COLUMN_USE_LABEL],
                                        error);
    bool defines_endpoints = table->has_endpoint_labels || !table->has_vertices;
    if (defines_endpoints && !(graph_builder_add_vertex(graphs, cells[COLUMN_USE_SOURCE],
                                                        cells[COLUMN_USE_SOURCE_LABEL], error) &&
                               graph_builder_add_vertex(graphs, cells[COLUMN_USE_TARGET],
                                                        cells[COLUMN_USE_TARGET_LABEL], error)))
        return false;
    return graph_builder_add_edge(graphs, cells[COLUMN_USE_SOURCE], cells[COLUMN_USE_TARGET],
                                  cells[COLUMN_USE_LABEL], entry->origin.position, error);
}

/*
 * Sets or verifies the graph's category. `*previous_entry` is the last entry that specified a
 * category, or nullptr.
 */
static bool add_category(const GraphTable *table, const GraphEntry *entry,
                         const GraphEntry **previous_entry, bool fold_case, GraphBuilder *graphs,
                         GError **error)
{
    Cell name = get_cell(table, entry, COLUMN_USE_CATEGORY);
    if (*previous_entry == nullptr ||
        (*previous_entry)->cells[COLUMN_USE_GRAPH] != entry->cells[COLUMN_USE_GRAPH]) {
        *previous_entry = name.length > 0 ? entry : nullptr;
        return graph_builder_set_category(graphs, name, error);
    }
    if (name.length == 0 ||
        (*previous_entry)->cells[COLUMN_USE_CATEGORY] == entry->cells[COLUMN_USE_CATEGORY])
        return true;
    Cell previous_name = get_cell(table, *previous_entry, COLUMN_USE_CATEGORY);
    g_autofree char *normalized_previous =
        item_normalize(previous_name.text, previous_name.length, fold_case, nullptr);
    g_autofree char *normalized_name = item_normalize(name.text, name.length, fold_case, nullptr);
    return (normalized_previous != nullptr &&
            g_strcmp0(normalized_previous, normalized_name) == 0) ||
           error_set(error, ERROR_BAD_DATA, "the graph has a different category in another row");
}

static bool build_graphs(void *context, [[maybe_unused]] size_t index,
                         [[maybe_unused]] size_t n_parts, SegmentBuilder *builder, GError **error)
{
    GraphTable *table = context;
    g_autoptr(GraphBuilder) graphs = graph_builder_new(builder);
    const GraphEntry *category_entry = nullptr;
    for (size_t i = 0; i < table->n_entries; i++) {
        const GraphEntry *entry = &table->entries[i];
        bool is_last_in_graph = i + 1 == table->n_entries ||
                                entry[1].cells[COLUMN_USE_GRAPH] != entry->cells[COLUMN_USE_GRAPH];
        table->error_location = entry->origin;
        if (!add_entry(table, entry, graphs, error) ||
            (table->has_categories &&
             !add_category(table, entry, &category_entry, builder->fold_case, graphs, error)) ||
            (is_last_in_graph &&
             !graph_builder_end_graph(graphs, &table->error_location.position, error)))
            return false;
    }
    return true;
}

static bool is_numeric_cell(Cell cell)
{
    return cell.length > 0 && strspn(cell.text, "0123456789") == cell.length;
}

/*
 * Returns whether `row` is the only row of its graph, and also consists of type names, is in
 * brackets, or is the only non-numeric row.
 */
static bool is_units_row(const GraphTable *table, const GraphEntry *row, const GraphEntry *end)
{
    static const char *const types[] = {"id",      "int",  "integer", "number", "numeric", "string",
                                        "varchar", "text", "node",    "vertex", "-",       nullptr};
    bool is_outlier = false;
    bool has_type_names = true;
    for (GraphColumnUse column_use = 0; column_use <= COLUMN_USE_TARGET; column_use++) {
        Cell first_cell = get_cell(table, row, column_use);
        bool is_only_non_numeric = first_cell.length > 0 && !is_numeric_cell(first_cell);
        bool is_bracketed = is_only_non_numeric && strchr("([", first_cell.text[0]) != nullptr;
        has_type_names &= first_cell.length == 0 || cell_matches_keyword(first_cell, types);
        for (const GraphEntry *entry = row + 1;
             entry < end && (is_only_non_numeric || is_bracketed || has_type_names); entry++) {
            Cell other_cell = get_cell(table, entry, column_use);
            if (entry->cells[COLUMN_USE_GRAPH] == row->cells[COLUMN_USE_GRAPH])
                return false;
            is_only_non_numeric &= is_numeric_cell(other_cell);
            is_bracketed &= other_cell.text[0] != first_cell.text[0];
        }
        is_outlier |= is_only_non_numeric || is_bracketed;
    }
    return is_outlier || has_type_names;
}

bool graph_table_check_units(const GraphTable *table, uint64_t *position, GError **error)
{
    if (table->n_entries < table->first_entry + 3)
        return true;
    const GraphEntry *first_row_entry = table->entries + table->first_entry;
    if (!is_units_row(table, first_row_entry, table->entries + table->n_entries))
        return true;
    *position = first_row_entry->origin.position;
    return error_set(error, ERROR_BAD_DATA,
                     "the row differs from the other rows and appears to contain units or types; "
                     "remove the row, or if it is data, move it below the first data row");
}

Snapshot *graph_table_finish(GraphTable *table, RowLocation *error_location, GError **error)
{
    if (table->n_entries > 0)
        qsort_r(table->entries, table->n_entries, sizeof(GraphEntry), compare_entries,
                table->cell_texts);
    Snapshot *snapshot =
        read_context_read_parts(table->read_context, 1, build_graphs, table, error);
    *error_location = table->error_location;
    if (snapshot != nullptr && !table->has_vertices && !table->has_endpoint_labels &&
        !table->read_context->rules.graph_label_rules.uses_vertex_ids)
        g_ptr_array_add(snapshot->notes,
                        g_strdup("the vertices have no labels; to label them, add a table of "
                                 "vertices, or specify --from-label and --to-label, or "
                                 "--vertex-ids-as-labels"));
    return snapshot;
}
