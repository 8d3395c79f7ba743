/* common/sources/graph_table.h: assembles rows of edges and vertices, in any order, into graphs. */
#pragma once

#include "common/sources/graph_columns.h"
#include "common/sources/read_context.h"

typedef struct GraphTable GraphTable;

/*
 * The origin of a row. The meaning of `position` is defined by the caller, such as a file offset or
 * a row number.
 */
typedef struct {
    GraphRowKind row_kind;
    uint64_t position;
} RowLocation;

/* Creates a GraphTable, which is not thread-safe. `read_context` must outlive the table. */
[[nodiscard]] GraphTable *graph_table_new(const ReadContext *read_context);
void graph_table_free(GraphTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GraphTable, graph_table_free)

/* Starts reading the table of edges or the optional table of vertices, whose header is `names`. */
bool graph_table_start(GraphTable *table, GraphRowKind row_kind, Row names, GError **error);
bool graph_table_add_row(GraphTable *table, Row row, uint64_t position, GError **error);

/*
 * Fails, and sets `*position`, if the table's first data row appears to be a second header row with
 * units or type names. Call this function after the table's last row.
 */
bool graph_table_check_units(const GraphTable *table, uint64_t *position, GError **error);

/* Builds the graphs. On ERROR_BAD_DATA, `error_location` identifies the invalid row. */
Snapshot *graph_table_finish(GraphTable *table, RowLocation *error_location, GError **error);
