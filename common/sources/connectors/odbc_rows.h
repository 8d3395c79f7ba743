/* common/sources/connectors/odbc_rows.h: converts the result set of an ODBC statement to rows of
 * text. */
#pragma once

#include "common/sources/connectors/column_type.h"
#include "common/sources/connectors/odbc_api.h"

/*
 * Returns the ColumnType of each result column; the caller frees the array with g_array_unref().
 * Sets `*has_unknown_type` if the driver does not recognize the type of some column.
 */
[[nodiscard]] GArray *odbc_describe_columns(SQLHANDLE statement, bool *has_unknown_type);

/* Passes the column names and then all rows to `sink`. `types` has a ColumnType for each column. */
[[nodiscard]] bool odbc_fetch_rows(SQLHANDLE statement, const SourceRequest *request,
                                   const GArray *types, const RowSink *sink, GError **error);
