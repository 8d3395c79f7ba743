/*
 * common/formats/flat_columns.h: the columns of a result in a format that has one heading per
 * column, such as CSV, Parquet or a spreadsheet.
 */
#pragma once

#include "common/formats/columns.h"

typedef struct {
    Column column;
    char *heading;   /* The unescaped heading, such as "lift", "count_north" or "items_labels". */
    bool use_labels; /* Whether each item that has a label is replaced by the label. */
} FlatColumn;

/*
 * Returns an array of FlatColumn: the columns of `result`, followed by one label column per item
 * list if `result` has labels. The array owns the headings.
 */
[[nodiscard]] GArray *flat_columns_from_result(const QueryResult *result);

/* Returns the text that the list column `column` shows for `item`, an id in `result->items`. */
const char *flat_column_get_item_text(const FlatColumn *column, const QueryResult *result,
                                      uint32_t item);
