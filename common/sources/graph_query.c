#include "common/sources/graph_query.h"

#include <inttypes.h>

#include "common/sources/graph_table.h"

struct GraphQuery {
    const ReadContext *read_context;
    GraphTable *table;
    uint64_t n_rows;
};

GraphQuery *graph_query_new(const ReadContext *read_context, Row names, GError **error)
{
    g_autoptr(GraphTable) table = graph_table_new(read_context);
    if (!source_options_check_unset(read_context->spec, SETTING_VERTEX_FILE, SETTING_VERTEX_FILE,
                                    "a query; specify --vertex-sql", error) ||
        !graph_table_start(table, ROW_KIND_EDGE, names, error))
        return nullptr;
    return g_memdup2(&(GraphQuery){read_context, g_steal_pointer(&table), 0}, sizeof(GraphQuery));
}

void graph_query_free(GraphQuery *query)
{
    if (query == nullptr)
        return;
    graph_table_free(query->table);
    g_free(query);
}

bool graph_query_add_row(GraphQuery *query, Row row, GError **error)
{
    return graph_table_add_row(query->table, row, ++query->n_rows, error);
}

static bool start_vertex_table(void *context, Row names, GError **error)
{
    GraphQuery *query = context;
    query->n_rows = 0;
    return graph_table_start(query->table, ROW_KIND_VERTEX, names, error);
}

static bool add_vertex(void *query, Row row, GError **error)
{
    return graph_query_add_row(query, row, error);
}

Snapshot *graph_query_finish(GraphQuery *query, Database *database, const SourceRequest *request,
                             GError **error)
{
    const char *sql = source_option_get_string(query->read_context->spec, SETTING_VERTEX_SQL);
    if (sql != nullptr && database != nullptr &&
        !database_query(database, request, sql, &(RowSink){start_vertex_table, add_vertex, query},
                        error)) {
        g_prefix_error(error, "vertex-sql: ");
        return nullptr;
    }
    RowLocation error_position;
    Snapshot *snapshot = graph_table_finish(query->table, &error_position, error);
    if (snapshot == nullptr && !budget_is_stopped(query->read_context->budget))
        g_prefix_error(error, "%s, row %" PRIu64 " of the %s: ", query->read_context->name,
                       error_position.position,
                       error_position.row_kind == ROW_KIND_EDGE ? "edges" : "vertices");
    return snapshot;
}
