/* common/api/table_csv.h: writes a table in memory as the CSV file of an upload or append. */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/sources/memory_table.h"

/*
 * Writes `table` to `sink` as comma-separated values with a header, and changes the options in
 * `spec` so that reading the file yields the baskets of `table`. If `has_event_rows` is set, uses
 * only the options that apply to rows of events. `name` identifies the table in error messages.
 */
bool table_csv_write(MemoryTable *table, const char *name, bool has_event_rows, SourceSpec *spec,
                     ByteSink sink, Budget *budget, GError **error);
