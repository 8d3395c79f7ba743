#include "common/api/table_csv.h"

#include <csv.h>

#include "common/base/error.h"
#include "common/sources/arrow_values.h"

constexpr size_t FLUSH_THRESHOLD_BYTES = 256 << 10;

/* The CSV reader skips a row of empty cells, so a row of nulls starts with this missing value. */
static const char NULL_ROW_MARKER[] = "<fedmine-null>";

typedef struct {
    Buffer buffer;
    ByteSink sink;
    bool marks_null_rows;
} CsvOutput;

static bool flush_output(CsvOutput *output, GError **error)
{
    size_t byte_count = output->buffer.size;
    output->buffer.size = 0;
    return output->sink.write(output->sink.context, output->buffer.data, byte_count, error);
}

static bool write_row(void *context, Row row, GError **error)
{
    CsvOutput *output = context;
    bool is_marked = output->marks_null_rows && row_get_used_column_count(row) == 0;
    for (size_t i = 0; i < row.n_cells; i++) {
        Cell cell = is_marked && i == 0 ? cell_from_string(NULL_ROW_MARKER) : row.cells[i];
        /* Each byte may be a doubled quote, and the cell has two quotes and a delimiter. */
        size_t capacity = 2 * cell.length + 3;
        uint8_t *cursor = buffer_reserve(&output->buffer, capacity);
        if (cursor == nullptr)
            return budget_check(output->buffer.budget, error);
        cursor += csv_write(cursor, capacity, cell.length > 0 ? cell.text : "", cell.length);
        *cursor++ = i + 1 < row.n_cells ? ',' : '\n';
        buffer_commit(&output->buffer, cursor);
    }
    return output->buffer.size < FLUSH_THRESHOLD_BYTES || flush_output(output, error);
}

static bool has_list_column(const ArrowType *table_type)
{
    for (size_t i = 0; i < table_type->child_count; i++) {
        if (table_type->children[i].kind == ARROW_LIST && !table_type->children[i].has_struct)
            return true;
    }
    return false;
}

/*
 * Makes `spec` parse the text ['a', 'b'] of each list cell, since inference depends on the items.
 * That option also disables the inference of the item column, which must therefore be unambiguous.
 */
static bool set_item_syntax(const ArrowSource *source, SourceSpec *spec, GError **error)
{
    ArrowType table_type = {};
    arrow_type_parse(source->schema, &table_type);
    bool has_lists = has_list_column(&table_type);
    size_t column_count = table_type.child_count;
    arrow_type_clear(&table_type);
    if (has_lists && column_count > 1 &&
        source_option_get_string(spec, SETTING_ITEM_COLUMN) == nullptr &&
        g_strcmp0(source_option_get_string(spec, SETTING_LAYOUT), "attributes") != 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--item-column is required to send a table that has both a list column "
                         "and other columns");
    return !has_lists || source_spec_set(spec, "item-syntax", "list", error);
}

bool table_csv_write(MemoryTable *table, const char *name, bool has_event_rows, SourceSpec *spec,
                     ByteSink sink, Budget *budget, GError **error)
{
    ArrowSource source = memory_table_get_source(table);
    CsvOutput output = {{.budget = budget}, sink, !has_event_rows};
    bool is_written =
        arrow_source_scan_text(&source, name, &(RowSink){write_row, write_row, &output}, budget,
                               error) &&
        flush_output(&output, error);
    buffer_clear(&output.buffer);
    if (!is_written || !source_spec_set(spec, "delimiter", ",", error))
        return false;
    return has_event_rows || (source_spec_set(spec, "header", "yes", error) &&
                              source_spec_set(spec, "missing-value", NULL_ROW_MARKER, error) &&
                              set_item_syntax(&source, spec, error));
}
