/*
 * common/sources/graph_query.h: builds graphs from a query's edge rows and from the rows of
 * "vertex-sql".
 */
#pragma once

#include "common/sources/connectors/database.h"
#include "common/sources/read_context.h"

typedef struct GraphQuery GraphQuery;

/* Creates a builder for edges with the column `names`. `read_context` must outlive the result. */
[[nodiscard]] GraphQuery *graph_query_new(const ReadContext *read_context, Row names,
                                          GError **error);
void graph_query_free(GraphQuery *query);

bool graph_query_add_row(GraphQuery *query, Row row, GError **error);

/*
 * Reads the vertices, unless `database` is nullptr, and builds the graphs. Call this function after
 * the last edge row.
 */
Snapshot *graph_query_finish(GraphQuery *query, Database *database, const SourceRequest *request,
                             GError **error);
