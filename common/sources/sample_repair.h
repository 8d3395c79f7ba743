/* common/sources/sample_repair.h: restores cells that a program wrote without valid delimiting. */
#pragma once

#include "common/base/buffer.h"
#include "common/sources/table_sample.h"

/*
 * Inserts an empty first name if the header has no cell above the row numbers, as when R's
 * write.table() wrote the table.
 */
[[nodiscard]] bool sample_repair_name_row_numbers(TableSample *sample, GError **error);

/*
 * Rejoins unquoted lists at the end of the rows, as in 7,{a,b}, which `delimiter` has split. Sets
 * `*list_column` to the column of the lists, or to NO_COLUMN if `sample` has no such lists.
 */
[[nodiscard]] bool sample_repair_join_lists(TableSample *sample, char delimiter,
                                            size_t *list_column, GError **error);

/*
 * Returns `row` with the cells from `column` on joined by `delimiter`. The result is stored in
 * `buffer`, and has no cells if the buffer's budget is exhausted.
 */
Row row_join_trailing_cells(Row row, size_t column, char delimiter, Buffer *buffer);
