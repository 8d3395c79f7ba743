/* common/sources/row_filter.h: one condition of the "where" option, such as Quantity>0. */
#pragma once

#include "common/text/number.h"
#include "common/text/timestamp.h"
#include "common/text/typed_cell.h"

typedef struct RowFilter RowFilter;

/* The number and date formats of a table. */
typedef struct {
    DecimalMark decimal_mark;
    DateStyle date_style;
    const TypedCell *typed_cells; /* The typed cells of the current row, or nullptr. */
} ValueFormat;

/* Returns the typed cell at `column` of the current `row` if it has `type`, or else nullptr. */
static inline const TypedCell *value_format_get_typed_cell(const ValueFormat *value_format, Row row,
                                                           size_t column, CellType type)
{
    return value_format->typed_cells != nullptr && column < row.n_cells &&
                   value_format->typed_cells[column].type == type
               ? &value_format->typed_cells[column]
               : nullptr;
}

/*
 * Returns the column name in `condition`, or nullptr if `condition` is malformed. Free the name
 * with g_free().
 */
char *row_filter_get_column_name(const char *condition);

[[nodiscard]] RowFilter *row_filter_new(const char *condition, Row names, bool fold_case,
                                        GError **error);
void row_filter_free(RowFilter *filter);

size_t row_filter_get_column(const RowFilter *filter);

/* Returns a bit set of the CellTypes that `filter` compares without using the cell's text. */
unsigned row_filter_get_native_types(const RowFilter *filter);

/* Sets `*is_match` to whether `row` satisfies `filter`. Fails if the cell cannot be compared. */
bool row_filter_evaluate(const RowFilter *filter, Row row, ValueFormat *value_format,
                         bool *is_match, GError **error);
