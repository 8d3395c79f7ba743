/*
 * common/sources/pair_rows.h: the fast path for typed rows of which only a basket id and an item
 * are used. It bypasses the conversion of each row to text cells.
 */
#pragma once

#include "common/sources/table_part.h"
#include "common/text/typed_cell.h"

/*
 * Adds the rows of the row-major `batch_cells` from `*row_index` on to `part`, and advances
 * `*row_index` to the first row that requires table_part_add_typed_row(). On failure, `*row_index`
 * is the invalid row.
 */
[[nodiscard]] bool pair_rows_add(TablePart *part, const TypedCell *batch_cells, size_t n_rows,
                                 size_t n_columns, size_t *row_index, GError **error);
