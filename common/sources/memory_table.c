#include "common/sources/memory_table.h"

#include "common/base/error.h"
#include "common/base/parallel.h"

constexpr uint64_t MIN_PART_ROWS = 50000;

struct MemoryTable {
    /* A borrowed schema or batch is a copy whose release callback is nullptr. */
    struct ArrowSchema schema;
    GArray *batches; /* Array of struct ArrowArray. */
    uint64_t row_count;
    bool has_integer_names;
    _Atomic ItemValueType item_type;
};

static void release_batch(void *element)
{
    struct ArrowArray *batch = element;
    if (batch->release != nullptr)
        batch->release(batch);
}

static MemoryTable *create_table(void)
{
    MemoryTable *table = g_new0(MemoryTable, 1);
    table->batches = g_array_new(FALSE, FALSE, sizeof(struct ArrowArray));
    g_array_set_clear_func(table->batches, release_batch);
    return table;
}

static void append_batch(MemoryTable *table, struct ArrowArray batch)
{
    g_array_append_val(table->batches, batch);
    table->row_count += (uint64_t)batch.length;
}

MemoryTable *memory_table_from_stream(struct ArrowArrayStream *stream, GError **error)
{
    g_autoptr(MemoryTable) table = create_table();
    struct ArrowArray batch = {};
    int status = stream->get_schema(stream, &table->schema);
    while (status == 0 && (status = stream->get_next(stream, &batch)) == 0 &&
           batch.release != nullptr)
        append_batch(table, batch);
    if (status != 0) {
        const char *message = stream->get_last_error(stream);
        error_set(error, ERROR_IO, "cannot read the Arrow stream: %s",
                  message != nullptr ? message : g_strerror(status));
    }
    stream->release(stream);
    return status == 0 ? g_steal_pointer(&table) : nullptr;
}

MemoryTable *memory_table_from_batch(const struct ArrowSchema *schema,
                                     const struct ArrowArray *batch, bool has_integer_names)
{
    MemoryTable *table = create_table();
    struct ArrowArray borrowed_batch = *batch;
    borrowed_batch.release = nullptr;
    append_batch(table, borrowed_batch);
    table->schema = *schema;
    table->schema.release = nullptr;
    table->has_integer_names = has_integer_names;
    return table;
}

void memory_table_free(MemoryTable *table)
{
    if (table == nullptr)
        return;
    g_array_unref(table->batches);
    if (table->schema.release != nullptr)
        table->schema.release(&table->schema);
    g_free(table);
}

static ItemValueType find_item_type(const MemoryTable *table, const TablePlan *plan,
                                    const bool *numeric_columns)
{
    if (plan->layout == LAYOUT_ONEHOT)
        return table->has_integer_names ? ITEM_VALUE_NUMBER : ITEM_VALUE_TEXT;
    bool is_numeric = plan->layout != LAYOUT_ATTRIBUTES;
    for (size_t i = 0; i < plan->n_items; i++)
        is_numeric &= numeric_columns[plan->items[i].column];
    return is_numeric ? ITEM_VALUE_NUMBER : ITEM_VALUE_TEXT;
}

static bool scan_batches(void *context, ArrowScan *scan, GError **error)
{
    MemoryTable *table = context;
    const RowScan *row_scan = scan->row_scan;
    const TablePlan *plan = row_scan_get_plan(row_scan);
    if (plan != nullptr)
        table->item_type = find_item_type(table, plan, scan->numeric_columns);
    /* The part's row range is relative to the current batch. */
    int64_t begin = (int64_t)(table->row_count * row_scan->part_index / row_scan->n_parts);
    int64_t end = (int64_t)(table->row_count * (row_scan->part_index + 1) / row_scan->n_parts);
    scan->next_row_number = (uint64_t)begin + 1;
    for (guint i = 0; i < table->batches->len && end > 0 && !row_scan->is_done; i++) {
        const struct ArrowArray *batch = &g_array_index(table->batches, struct ArrowArray, i);
        int64_t row_count = MIN(end, batch->length) - MAX(begin, 0);
        if (row_count > 0 && !arrow_scan_add_batch(scan, batch->children,
                                                   batch->offset + MAX(begin, 0), row_count, error))
            return false;
        begin -= batch->length;
        end -= batch->length;
    }
    return true;
}

ArrowSource memory_table_get_source(MemoryTable *table)
{
    unsigned max_parts = (unsigned)MIN(table->row_count / MIN_PART_ROWS, PARALLEL_MAX_THREADS);
    return (ArrowSource){.schema = &table->schema,
                         .max_parts = max_parts,
                         .scan_batches = scan_batches,
                         .context = table};
}

/* Reads `table`, and attaches the read report to the first part. */
static GPtrArray *read_parts(MemoryTable *table, ReadContext *read_context, GError **error)
{
    ArrowSource source = memory_table_get_source(table);
    read_context->report = read_report_new(read_context->name, "a table");
    GPtrArray *parts = arrow_source_read(&source, read_context, error);
    read_context_attach_report(read_context, parts);
    return parts;
}

GPtrArray *memory_table_read(MemoryTable *table, const SourceSpec *spec, const char *name,
                             unsigned thread_count, Budget *budget, GError **error)
{
    g_autoptr(ReadContext) read_context = read_context_new(spec, name, thread_count, budget, error);
    if (read_context == nullptr ||
        !source_options_check_unset(spec, SETTING_SQL, SETTING_MAX_SOURCE_MIB, "a table in memory",
                                    error) ||
        !source_options_check_unset(spec, SETTING_CATEGORIES, SETTING_CATEGORIES,
                                    "a table; specify --category-column", error))
        return nullptr;
    g_autoptr(GPtrArray) parts = read_parts(table, read_context, error);
    if (parts == nullptr && read_context->should_retry) {
        g_clear_error(error);
        parts = read_parts(table, read_context, error);
    }
    return g_steal_pointer(&parts);
}

ItemValueType memory_table_get_item_type(const MemoryTable *table)
{
    return table->item_type;
}
