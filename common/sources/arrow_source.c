#include "common/sources/arrow_source.h"

#include "common/base/error.h"
#include "common/sources/arrow_values.h"
#include "common/sources/record_flattener.h"

/* The cells of one batch fit in the CPU cache. */
constexpr size_t MAX_BATCH_CELLS = 4096;

typedef struct {
    const ArrowSource *source;
    const char *name;
    ArrowType type;
    FieldTree *tree;
} ArrowTable;

typedef struct {
    ArrowScan scan;
    const ArrowTable *table;
    RecordFlattener flattener;
    bool is_flat; /* True if no used field contains a struct, so that each record is one row. */
    TypedCell *batch_cells;
    size_t batch_capacity; /* The number of rows that fit in `batch_cells`. */
    uint64_t batch_count;
} BatchConverter;

static const RecordField *get_child_field(const RecordField *field, size_t index)
{
    return field->children->pdata[index];
}

/* NOLINTBEGIN(misc-no-recursion): the depth is at most FIELD_MAX_DEPTH */

/* Adds the descendants of `field`, whose values have the type `type`, to `tree`. */
static bool add_fields(FieldTree *tree, RecordField *field, const ArrowType *type,
                       const struct ArrowSchema *schema, GError **error)
{
    field->has_values = !type->has_struct;
    if (type->has_struct && type->kind == ARROW_LIST) {
        field->is_repeated = true;
        return add_fields(tree, field, type->children, schema->children[0], error);
    }
    for (size_t i = 0; type->has_struct && i < type->child_count; i++) {
        const char *key = schema->children[i]->name;
        RecordField *child = field_tree_add_field(tree, field, key != nullptr ? key : "", error);
        if (child == nullptr ||
            !add_fields(tree, child, &type->children[i], schema->children[i], error))
            return false;
    }
    return true;
}

static bool check_used_types(const RecordFlattener *flattener, const RecordField *field,
                             const ArrowType *type, GError **error)
{
    if (!type->has_unsupported_type || flattener->scan->used_columns == nullptr)
        return true;
    if (!type->has_struct)
        return !flattener->scan->used_columns[field->column] ||
               error_set(error, ERROR_BAD_DATA,
                         "%s: column %zu has an unsupported type, such as an interval; convert it "
                         "to a string, or specify --ignore-column %zu",
                         flattener->file_name, field->column + 1, field->column + 1);
    for (size_t i = 0; i < type->child_count; i++) {
        const RecordField *child = type->kind == ARROW_LIST ? field : get_child_field(field, i);
        if (!check_used_types(flattener, child, &type->children[i], error))
            return false;
    }
    return true;
}

/* Sets the flags in `numeric_columns` for `field`, which has `type`, and for its descendants. */
static void mark_numeric_columns(const RecordField *field, const ArrowType *type,
                                 bool *numeric_columns)
{
    if (type->kind == ARROW_LIST || type->dictionary != nullptr)
        mark_numeric_columns(field, type->kind == ARROW_LIST ? type->children : type->dictionary,
                             numeric_columns);
    else if (field->has_values)
        numeric_columns[field->column] = type->kind == ARROW_SIGNED ||
                                         type->kind == ARROW_UNSIGNED ||
                                         type->kind == ARROW_FLOAT || type->kind == ARROW_NULL;
    for (size_t i = 0; type->kind == ARROW_STRUCT && !field->has_values && i < type->child_count;
         i++)
        mark_numeric_columns(get_child_field(field, i), &type->children[i], numeric_columns);
}

/* Adds the value of `field` at `index` of `array` to the current record of `flattener`. */
static void add_value(RecordFlattener *flattener, const RecordField *field, const ArrowType *type,
                      const struct ArrowArray *array, int64_t index)
{
    if (!type->has_struct) {
        TypedCell cell;
        if (!record_flattener_is_column_used(flattener, field->column))
            return;
        arrow_array_get_cells(type, array, index, 1, &cell, 1, &flattener->storage);
        record_flattener_add_cell(flattener, field->column, cell);
        return;
    }
    if (arrow_array_is_null(array, index))
        return;
    if (type->kind == ARROW_STRUCT) {
        for (size_t i = 0; i < type->child_count; i++)
            add_value(flattener, get_child_field(field, i), &type->children[i], array->children[i],
                      array->offset + index);
        return;
    }
    int64_t begin = 0;
    int64_t end = 0;
    arrow_array_get_range(type, array, index, &begin, &end);
    for (int64_t element = begin; element < end; element++) {
        size_t entry_index = record_flattener_open_element(flattener);
        add_value(flattener, field, type->children, array->children[0], element);
        record_flattener_close_element(flattener, entry_index);
    }
}
/* NOLINTEND(misc-no-recursion) */

static bool add_nested_row(BatchConverter *converter, struct ArrowArray *const *columns,
                           int64_t index, GError **error)
{
    const ArrowTable *table = converter->table;
    for (size_t i = 0; i < table->type.child_count; i++) {
        if (converter->scan.used_fields[i])
            add_value(&converter->flattener, get_child_field(table->tree->root, i),
                      &table->type.children[i], columns[i], index);
    }
    return record_flattener_finish_record(&converter->flattener, converter->scan.next_row_number,
                                          error);
}

static bool add_flat_rows(BatchConverter *converter, struct ArrowArray *const *columns,
                          int64_t index, size_t row_count, GError **error)
{
    const ArrowTable *table = converter->table;
    RecordFlattener *flattener = &converter->flattener;
    RowBatch batch = {converter->batch_cells, row_count, table->tree->names.n_cells,
                      converter->scan.next_row_number, converter->batch_count};
    arena_rewind(&flattener->storage, (ArenaMark){});
    for (size_t i = 0; i < table->type.child_count; i++) {
        if (converter->scan.used_fields[i])
            arrow_array_get_cells(&table->type.children[i], columns[i], index, row_count,
                                  converter->batch_cells +
                                      get_child_field(table->tree->root, i)->column,
                                  batch.n_columns, &flattener->storage);
    }
    return row_scan_add_batch(flattener->scan, &batch, error);
}

bool arrow_scan_add_batch(ArrowScan *scan, struct ArrowArray *const *columns, int64_t first_index,
                          int64_t row_count, GError **error)
{
    BatchConverter *converter = (BatchConverter *)scan;
    converter->flattener.dictionary_id = ++converter->batch_count;
    for (int64_t row = 0; row < row_count && !scan->row_scan->is_done;) {
        size_t count =
            converter->is_flat ? MIN(converter->batch_capacity, (size_t)(row_count - row)) : 1;
        if (!(converter->is_flat
                  ? add_flat_rows(converter, columns, first_index + row, count, error)
                  : add_nested_row(converter, columns, first_index + row, error)))
            return false;
        row += (int64_t)count;
        scan->next_row_number += count;
    }
    return true;
}

static bool scan_rows(void *context, RowScan *scan, GError **error)
{
    const ArrowTable *table = context;
    const FieldTree *tree = table->tree;
    size_t column_count = tree->names.n_cells;
    size_t batch_capacity = MAX(MAX_BATCH_CELLS / column_count, 16);
    g_autofree bool *used_fields = g_new(bool, table->type.child_count);
    budget_auto TypedCell *cells =
        budget_alloc0(scan->budget, batch_capacity * column_count, sizeof *cells);
    g_autofree bool *numeric_columns = g_new0(bool, column_count);
    mark_numeric_columns(tree->root, &table->type, numeric_columns);
    BatchConverter converter = {.scan = {scan, used_fields, 1, numeric_columns},
                                .table = table,
                                .is_flat = tree->record_number_column == NO_COLUMN,
                                .batch_cells = cells,
                                .batch_capacity = batch_capacity};
    for (size_t i = 0; i < table->type.child_count; i++) {
        used_fields[i] =
            field_tree_is_field_used(get_child_field(tree->root, i), scan->used_columns);
        converter.is_flat &= !used_fields[i] || !table->type.children[i].has_struct;
    }
    bool ok = record_flattener_init(&converter.flattener, tree, scan, table->name, error) &&
              check_used_types(&converter.flattener, tree->root, &table->type, error) &&
              table->source->scan_batches(table->source->context, &converter.scan, error);
    record_flattener_clear(&converter.flattener);
    return ok;
}

static void clear_table(ArrowTable *table)
{
    arrow_type_clear(&table->type);
    field_tree_free(table->tree);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ArrowTable, clear_table)

/* Derives the columns of `table` from its source's schema, and initializes `rows` to scan it. */
static bool open_table(ArrowTable *table, RowSource *rows, GError **error)
{
    table->tree = field_tree_new();
    arrow_type_parse(table->source->schema, &table->type);
    if (table->type.kind != ARROW_STRUCT || table->type.child_count == 0)
        return error_set(error, ERROR_BAD_DATA, "%s has no columns", table->name);
    if (!add_fields(table->tree, table->tree->root, &table->type, table->source->schema, error)) {
        g_prefix_error(error, "%s: ", table->name);
        return false;
    }
    field_tree_assign_columns(table->tree);
    *rows = (RowSource){.names = table->tree->names,
                        .max_parts = table->source->max_parts,
                        .scan_rows = scan_rows,
                        .context = table};
    return true;
}

GPtrArray *arrow_source_read(const ArrowSource *source, ReadContext *read_context, GError **error)
{
    g_auto(ArrowTable) table = {.source = source, .name = read_context->name};
    RowSource rows = {};
    return open_table(&table, &rows, error) ? row_source_read(&rows, read_context, error) : nullptr;
}

bool arrow_source_scan_text(const ArrowSource *source, const char *name, const RowSink *sink,
                            Budget *budget, GError **error)
{
    g_auto(ArrowTable) table = {.source = source, .name = name};
    RowSource rows = {};
    return open_table(&table, &rows, error) &&
           row_source_scan_text(&rows, name, sink, budget, error);
}
