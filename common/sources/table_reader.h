/*
 * common/sources/table_reader.h: infers how to read a table, and reads its parts in parallel.
 *
 * CSV implements TableInput directly. Other formats use the simpler RowSource; see row_source.h.
 */
#pragma once

#include "common/sources/table_input.h"

/* Reads the table, and returns the result for source_read(). */
GPtrArray *table_reader_read(const TableInput *input, ReadContext *read_context, GError **error);

/*
 * Runs only the inference on the non-empty sample, and sets `*is_plain` to whether every cell is an
 * item and every row a basket. Fails if several readings fit.
 */
[[nodiscard]] bool table_reader_test_plain(const TableInput *input, const ReadContext *read_context,
                                           bool *is_plain, GError **error);
