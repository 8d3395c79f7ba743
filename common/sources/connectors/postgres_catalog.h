/* common/sources/connectors/postgres_catalog.h: catalog queries that the libpq and ODBC drivers
 * share. */
#pragma once

#include "common/sources/connectors/column_type.h"

/*
 * Returns a row if the current transaction has read a relation that was truncated, rewritten,
 * created or renamed after its snapshot. Those commands are not MVCC-safe: the snapshot sees the
 * relation as empty.
 */
extern const char postgres_rewritten_relations_sql[];

/* The cause to report when postgres_rewritten_relations_sql returns a row. */
extern const char postgres_rewritten_relations_cause[];

/*
 * Builds a query that returns one row for each type OID in the SQL array `oid_array`, in order.
 * The caller frees it with g_free().
 */
[[nodiscard]] char *postgres_build_types_query(const char *oid_array);

/*
 * Returns the ColumnType that a row of postgres_build_types_query() describes, given the row's two
 * cells.
 */
[[nodiscard]] ColumnType postgres_parse_type(Cell output_function, Cell array_delimiter);
