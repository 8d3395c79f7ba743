#include "common/sources/query_table.h"

#include "common/base/error.h"
#include "common/sources/connectors/xmla.h"
#include "common/sources/graph_columns.h"
#include "common/sources/graph_query.h"
#include "common/sources/table_importer.h"

struct QueryTable {
    ReadContext *read_context;
    Database *database;
    char *column_names; /* The column names, joined by line feeds. */
    TablePlan *plan;
    TableImporter *table;
    GraphQuery *graphs; /* Used instead of `table` if the rows are edges. */
    size_t key_column;
    char *key_name;
    int64_t last_key;
    uint64_t n_rows;
};

QueryTable *query_table_new(ReadContext *read_context, Database *database)
{
    return g_memdup2(&(QueryTable){.read_context = read_context, .database = database},
                     sizeof(QueryTable));
}

static void reset_rows(QueryTable *query)
{
    table_importer_free(query->table);
    graph_query_free(query->graphs);
    table_plan_free(query->plan);
    g_free(query->column_names);
    g_free(query->key_name);
    *query = (QueryTable){.read_context = query->read_context,
                          .database = query->database,
                          .key_column = NO_COLUMN,
                          .last_key = INT64_MIN};
}

void query_table_free(QueryTable *query)
{
    if (query == nullptr)
        return;
    reset_rows(query);
    read_context_free(query->read_context);
    g_free(query);
}

/*
 * Determines the layout of a query result. The select list is explicit, so if exactly two columns
 * have no other role, they are used as the basket id and the item.
 */
static TableLayout find_layout(const SourceSpec *spec, Row names, const ColumnType *types)
{
    const SourceOptionId role_options[] = {SETTING_LABEL_COLUMN,     SETTING_SITE_COLUMN,
                                           SETTING_VALUE_COLUMN,     SETTING_PERSON_COLUMN,
                                           SETTING_TIME_COLUMN,      SETTING_IGNORE_COLUMN,
                                           SETTING_INCREASING_COLUMN};
    size_t n_assigned_columns = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(role_options); i++)
        n_assigned_columns += g_strv_length((GStrv)source_option_get_list(spec, role_options[i]));
    TableLayout layout = table_layout_from_names(spec, names);
    if (layout == LAYOUT_UNKNOWN && (names.n_cells == n_assigned_columns + 2 || names.n_cells == 2))
        return LAYOUT_LONG;
    if (layout == LAYOUT_UNKNOWN && names.n_cells == 1 && types != nullptr &&
        types->array_delimiter != '\0')
        return LAYOUT_BASKETS;
    return layout;
}

static bool on_column_names(void *context, Row names, GError **error)
{
    QueryTable *query = context;
    const SourceSpec *spec = query->read_context->spec;
    g_autoptr(GString) joined_names = g_string_new(nullptr);
    for (size_t i = 0; i < names.n_cells; i++)
        g_string_append_printf(joined_names, "%.*s\n", (int)names.cells[i].length,
                               names.cells[i].text);
    if (query->column_names != nullptr)
        return strcmp(query->column_names, joined_names->str) == 0 ||
               error_set(error, ERROR_BAD_DATA, "the query's result columns have changed");
    query->column_names = g_strdup(joined_names->str);

    if (graph_columns_is_edge_table(spec, names)) {
        query->graphs = graph_query_new(query->read_context, names, error);
        return query->graphs != nullptr;
    }
    const ColumnType *types =
        query->database != nullptr ? database_get_column_types(query->database) : nullptr;
    TableLayout layout = find_layout(spec, names, types);
    if (layout == LAYOUT_UNKNOWN) {
        table_layout_set_unknown_error(error);
        return error_append_row(error, "columns", names);
    }
    query->plan = table_plan_new(spec, layout, names, error);
    if (query->plan == nullptr)
        return false;
    for (size_t i = 0; types != nullptr && i < query->plan->n_items; i++)
        query->plan->items[i].type = types[query->plan->items[i].column];
    query->table = table_importer_new(query->plan, query->read_context);
    const char *key = source_option_get_string(spec, SETTING_INCREASING_COLUMN);
    if (key != nullptr) {
        query->key_column = column_find(names, key, nullptr);
        query->key_name =
            g_strndup(names.cells[query->key_column].text, names.cells[query->key_column].length);
    }
    return true;
}

static bool parse_key(Cell cell, int64_t *key)
{
    char text[24] = "";
    if (cell.length < sizeof text)
        memcpy(text, cell.text, cell.length);
    return g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, key, nullptr);
}

static bool on_row(void *context, Row row, GError **error)
{
    QueryTable *query = context;
    if (query->graphs != nullptr)
        return graph_query_add_row(query->graphs, row, error);
    if (query->key_column != NO_COLUMN) {
        int64_t key = 0;
        if (!parse_key(row_get_cell(row, query->key_column), &key)) {
            error_set(error, ERROR_BAD_DATA, "increasing-column must contain integers");
            return error_append_cell(error, "value", row_get_cell(row, query->key_column));
        }
        query->last_key = MAX(query->last_key, key);
    }
    query->n_rows++;
    return table_importer_add_row(query->table, row, error);
}

static bool fetch_xmla_rows(QueryTable *query, const SourceRequest *request, const RowSink *sink,
                            GError **error)
{
    const SourceSpec *spec = query->read_context->spec;
    XmlaQuery xmla_query = {
        .mdx = source_option_get_string(spec, SETTING_MDX),
        .catalog = source_option_get_string(spec, SETTING_CATALOG),
        .data_source_info = source_option_get_string(spec, SETTING_DATA_SOURCE_INFO),
        .max_bytes = read_context_get_text_options(query->read_context).max_bytes,
        .should_skip_zero_rows = table_layout_from_spec(spec) != LAYOUT_ATTRIBUTES};
    if (!xmla_execute_query(request, &xmla_query, sink, error))
        return false;
    if (query->table != nullptr)
        table_importer_count_skipped(query->table, SKIP_ZERO, xmla_query.n_zero_rows);
    return true;
}

static GPtrArray *fetch_all_rows(QueryTable *query, const SourceRequest *request, GError **error)
{
    RowSink sink = {on_column_names, on_row, query};
    reset_rows(query);
    bool ok = query->database != nullptr
                  ? database_query(query->database, request,
                                   source_option_get_string(query->read_context->spec, SETTING_SQL),
                                   &sink, error)
                  : fetch_xmla_rows(query, request, &sink, error);
    if (ok && query->graphs != nullptr)
        return read_context_wrap_snapshot(
            graph_query_finish(query->graphs, query->database, request, error));
    return ok ? table_importer_build_parts(query->table, error) : nullptr;
}

/*
 * Runs the edge query and the vertex query in one database snapshot, so that their results are
 * consistent.
 */
static GPtrArray *read_in_snapshot(QueryTable *query, const SourceRequest *request, GError **error)
{
    if (query->database == nullptr ||
        source_option_get_string(query->read_context->spec, SETTING_VERTEX_SQL) == nullptr)
        return fetch_all_rows(query, request, error);
    GPtrArray *parts = database_begin_snapshot(query->database, request, error)
                           ? fetch_all_rows(query, request, error)
                           : nullptr;
    database_end_snapshot(query->database, request);
    return parts;
}

GPtrArray *query_table_read(QueryTable *query, const SourceRequest *request, GError **error)
{
    GPtrArray *parts = read_in_snapshot(query, request, error);
    if (parts != nullptr || !query->read_context->should_retry)
        return parts;
    g_clear_error(error);
    return read_in_snapshot(query, request, error);
}

bool query_table_validate_incremental(QueryTable *query, const SourceRequest *request,
                                      GError **error)
{
    if (query->key_name == nullptr)
        return true;
    g_autofree char *new_rows_sql = database_format_select(
        query->database, "*", source_option_get_string(query->read_context->spec, SETTING_SQL),
        query->key_name, ">", 0);
    g_autofree char *probe_sql = g_strconcat(new_rows_sql, " AND 1 = 0", nullptr);
    if (database_query(query->database, request, probe_sql,
                       &(RowSink){driver_ignore_row, driver_ignore_row, nullptr}, error))
        return true;
    if (error != nullptr && (*error)->code == ERROR_BAD_CONFIG)
        g_prefix_error(error, "increasing-column requires a numeric column and a query that is "
                              "valid as a subquery (on SQL Server, without ORDER BY or WITH): ");
    return false;
}

static bool on_count_row(void *count, Row row, [[maybe_unused]] GError **error)
{
    parse_key(row_get_cell(row, 0), count);
    return true;
}

GPtrArray *query_table_read_incremental(QueryTable *query, const SourceRequest *request)
{
    const char *sql = source_option_get_string(query->read_context->spec, SETTING_SQL);
    if (query->n_rows == 0)
        return nullptr;
    g_autofree char *new_rows_sql =
        database_format_select(query->database, "*", sql, query->key_name, ">", query->last_key);
    if (!database_query(query->database, request, new_rows_sql,
                        &(RowSink){on_column_names, on_row, query}, nullptr))
        return nullptr;
    /*
     * Verify the row count: a transaction may commit after one with a higher key, and rows may be
     * deleted.
     */
    g_autofree char *count_sql =
        database_format_count_up_to(query->database, sql, query->key_name, query->last_key);
    int64_t count = -1;
    if (!database_query(query->database, request, count_sql,
                        &(RowSink){on_count_row, on_count_row, &count}, nullptr) ||
        count != (int64_t)query->n_rows)
        return nullptr;
    return table_importer_build_parts(query->table, nullptr);
}
