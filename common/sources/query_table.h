/* common/sources/query_table.h: builds baskets from the result of an SQL or MDX query. */
#pragma once

#include "common/sources/connectors/database.h"
#include "common/sources/read_context.h"

typedef struct QueryTable QueryTable;

/* Creates a table, and takes ownership of `read_context`. `database` is nullptr for a cube. */
[[nodiscard]] QueryTable *query_table_new(ReadContext *read_context, Database *database);
void query_table_free(QueryTable *query);

/* Reads all rows, and returns the result for source_read(). */
GPtrArray *query_table_read(QueryTable *query, const SourceRequest *request, GError **error);

/*
 * Fails if the database rejects the statement that query_table_read_incremental() derives from the
 * query. Call this function after a successful query_table_read().
 */
[[nodiscard]] bool query_table_validate_incremental(QueryTable *query, const SourceRequest *request,
                                                    GError **error);

/*
 * Adds the rows whose "increasing-column" value exceeds the highest value read so far. Returns
 * nullptr on failure, or if rows were inserted or deleted below that value; `query` may then only
 * be freed.
 */
GPtrArray *query_table_read_incremental(QueryTable *query, const SourceRequest *request);
