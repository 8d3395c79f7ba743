/* common/sources/json_table.h: maps the records of a JSON file to the columns of a table. */
#pragma once

#include "common/sources/field_tree.h"
#include "common/sources/json_shape.h"
#include "common/sources/row_source.h"

typedef struct {
    JsonShape shape;
    FieldTree *tree;
    /* If set, a record that is an array is one list of items; otherwise it is a row of cells. */
    bool has_list_records;
    bool has_object_records;
    bool is_schema_complete; /* True if `tree` was derived from all records. */
} JsonTable;

/*
 * Replaces `table->tree` with the fields of the first records, which have about `max_tokens` tokens
 * in total. The caller frees the tree, even on failure.
 */
[[nodiscard]] bool json_table_discover_fields(JsonTable *table, uint64_t max_tokens,
                                              GError **error);

/* Returns the column names, which are empty if every record is an array of scalars. */
[[nodiscard]] Row json_table_get_names(const JsonTable *table);

/* Passes the rows of the JsonTable `context` to `scan`. Fails for a field that is not in the tree.
 */
[[nodiscard]] bool json_table_scan_rows(void *context, RowScan *scan, GError **error);
