#include "common/sources/record_flattener.h"

#include <inttypes.h>

#include "common/base/error.h"

bool record_flattener_init(RecordFlattener *flattener, const FieldTree *tree, RowScan *scan,
                           const char *file_name, GError **error)
{
    *flattener = (RecordFlattener){
        .tree = tree,
        .scan = scan,
        .file_name = file_name,
        .storage = {.budget = scan->budget},
        .cells = budget_alloc0(scan->budget, tree->names.n_cells + 1, sizeof(TypedCell))};
    if (field_tree_check_used_columns(tree, scan->used_columns, error))
        return budget_check(scan->budget, error);
    g_prefix_error(error, "%s: ", file_name);
    return false;
}

void record_flattener_clear(RecordFlattener *flattener)
{
    arena_clear(&flattener->storage);
    budget_free(flattener->cells);
    budget_free(flattener->entries);
}

void record_flattener_add_cell(RecordFlattener *flattener, size_t column, TypedCell cell)
{
    size_t index = flattener->entry_count;
    if (index < flattener->entry_capacity ||
        budget_grow(flattener->scan->budget, &flattener->entries, &flattener->entry_capacity,
                    index + 1, sizeof *flattener->entries))
        flattener->entries[flattener->entry_count++] = (RecordEntry){column, index + 1, cell};
}

size_t record_flattener_open_element(RecordFlattener *flattener)
{
    size_t index = flattener->entry_count;
    record_flattener_add_cell(flattener, NO_COLUMN, (TypedCell){});
    return index;
}

void record_flattener_close_element(RecordFlattener *flattener, size_t index)
{
    /* An element without used values is discarded, so that it does not duplicate a row. */
    if (flattener->entry_count <= index + 1)
        flattener->entry_count = MIN(flattener->entry_count, index);
    else
        flattener->entries[index].end_index = flattener->entry_count;
}

/* Emits the rows of the object whose entries have the indexes from `begin` up to `end`. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is at most FIELD_MAX_DEPTH */
static bool emit_rows(RecordFlattener *flattener, size_t begin, size_t end, uint64_t record_number,
                      GError **error)
{
    const RecordEntry *entries = flattener->entries;
    bool has_elements = false;
    size_t filled_width = 0;
    for (size_t i = begin; i < end; i = entries[i].end_index) {
        size_t column = entries[i].column;
        has_elements |= column == NO_COLUMN;
        if (column == NO_COLUMN)
            continue;
        if (flattener->cells[column].type != CELL_NULL) {
            error_set(error, ERROR_BAD_DATA,
                      "%s, record %" PRIu64 ": an object has a duplicate key", flattener->file_name,
                      record_number);
            return error_append_cell(error, "key", flattener->tree->names.cells[column]);
        }
        flattener->cells[column] = entries[i].cell;
        filled_width = MAX(filled_width, column + 1);
    }
    RowBatch batch = {.cells = flattener->cells,
                      .n_rows = 1,
                      .n_columns = flattener->has_ragged_rows ? filled_width
                                                              : flattener->tree->names.n_cells,
                      .first_row_number = record_number,
                      .dictionary_id = flattener->dictionary_id};
    bool ok = has_elements || row_scan_add_batch(flattener->scan, &batch, error);
    for (size_t i = begin; ok && has_elements && i < end; i = entries[i].end_index) {
        if (entries[i].column == NO_COLUMN && !flattener->scan->is_done)
            ok = emit_rows(flattener, i + 1, entries[i].end_index, record_number, error);
    }
    for (size_t i = begin; i < end; i = entries[i].end_index) {
        if (entries[i].column != NO_COLUMN)
            flattener->cells[entries[i].column] = (TypedCell){};
    }
    return ok;
}

bool record_flattener_finish_record(RecordFlattener *flattener, uint64_t record_number,
                                    GError **error)
{
    if (flattener->tree->record_number_column != NO_COLUMN)
        flattener->cells[flattener->tree->record_number_column] =
            (TypedCell){.type = CELL_INTEGER, .integer = (int64_t)record_number};
    bool ok = budget_check(flattener->scan->budget, error) &&
              emit_rows(flattener, 0, flattener->entry_count, record_number, error);
    flattener->entry_count = 0;
    arena_rewind(&flattener->storage, (ArenaMark){});
    return ok;
}
