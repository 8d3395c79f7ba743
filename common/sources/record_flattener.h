/*
 * common/sources/record_flattener.h: converts nested records to the rows of a table.
 *
 * Each element of a repeated field yields a row that also has the values of the enclosing objects.
 * An object without such elements yields one row, so an order without lines is an empty basket.
 */
#pragma once

#include "common/base/arena.h"
#include "common/sources/field_tree.h"
#include "common/sources/row_source.h"

/* A value of the current record, or the start of an element of a repeated field. */
typedef struct {
    size_t column;    /* The column of `cell`, or NO_COLUMN for an element. */
    size_t end_index; /* The index of the entry that follows the value or the whole element. */
    TypedCell cell;
} RecordEntry;

typedef struct {
    const FieldTree *tree;
    RowScan *scan;
    const char *file_name;
    bool has_ragged_rows;   /* If set, each row ends after its last value. */
    Arena storage;          /* Memory for text and lists, which is reused after each record. */
    uint64_t dictionary_id; /* The `dictionary_id` of the emitted batches. */
    /* The following fields are private. */
    TypedCell *cells;
    RecordEntry *entries;
    size_t entry_count, entry_capacity;
} RecordFlattener;

/* Initializes `flattener`, which must be cleared even if this function fails. */
[[nodiscard]] bool record_flattener_init(RecordFlattener *flattener, const FieldTree *tree,
                                         RowScan *scan, const char *file_name, GError **error);
void record_flattener_clear(RecordFlattener *flattener);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordFlattener, record_flattener_clear)

static inline bool record_flattener_is_column_used(const RecordFlattener *flattener, size_t column)
{
    return column != NO_COLUMN &&
           (flattener->scan->used_columns == nullptr || flattener->scan->used_columns[column]);
}

/*
 * Adds the value of `column` to the innermost open element, or to the record. An allocation failure
 * is reported by record_flattener_finish_record().
 */
void record_flattener_add_cell(RecordFlattener *flattener, size_t column, TypedCell cell);

/* Opens an element of a repeated field, and returns the `index` for closing the element. */
[[nodiscard]] size_t record_flattener_open_element(RecordFlattener *flattener);
void record_flattener_close_element(RecordFlattener *flattener, size_t index);

/* Passes the rows of the current record to `flattener->scan`, and starts the next record. */
[[nodiscard]] bool record_flattener_finish_record(RecordFlattener *flattener,
                                                  uint64_t record_number, GError **error);
