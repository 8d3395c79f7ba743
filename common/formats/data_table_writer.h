/* common/formats/data_table_writer.h: writes a DataTable as aligned text, CSV or JSON. */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/formats/data_table.h"

bool data_table_write_aligned(const DataTable *table, ByteSink sink, GError **error);
bool data_table_write_csv(const DataTable *table, ByteSink sink, GError **error);

/*
 * Writes a JSON object with one member, named by the table's title, that lists the rows as objects.
 */
bool data_table_write_json(const DataTable *table, ByteSink sink, GError **error);

/*
 * Callback that appends row `row` of `table` to `out`. data_table_write_rows() writes `header`,
 * each row formatted by this callback, and `footer`.
 */
typedef void (*DataTableRowFormatter)(GString *out, const DataTable *table, size_t row,
                                      const void *context);
bool data_table_write_rows(const DataTable *table, const char *header,
                           DataTableRowFormatter append_row, const void *context,
                           const char *footer, ByteSink sink, GError **error);
