#include "common/sources/row_source.h"

#include <inttypes.h>
#include <math.h>

#include "common/sources/graph_columns.h"
#include "common/sources/graph_query.h"
#include "common/sources/pair_rows.h"
#include "common/sources/table_reader.h"
#include "common/sources/typed_cell_text.h"

/* The text of one column's latest cell. */
typedef struct {
    ValueBuffer buffer;
    GString *list_text;
    int64_t integer; /* The value of `integer_text`, which avoids formatting a repeated id. */
    Cell integer_text;
} ColumnText;

typedef struct {
    RowScan scan;
    const RowSource *source;
    const char *file_name;
    size_t n_rows_to_skip;
    /* The destination of the rows: exactly one of the following four members is set. */
    TableSample *sample;
    TablePart *part;
    GraphQuery *graphs;
    const RowSink *text_sink;
    /* For each of `n_planned_columns`, a bit set of the CellTypes that are used without text. */
    uint8_t *native_types;
    size_t n_planned_columns;
    Cell *cells;
    ColumnText *texts;
    size_t n_columns, cells_capacity, texts_capacity;
    size_t *used_indexes; /* The `n_used_columns` indexes in `scan.used_columns`, or nullptr. */
    size_t n_used_columns;
    uint64_t dictionary_id;
} RowConverter;

static void clear_converter(RowConverter *converter)
{
    for (size_t i = 0; i < converter->n_columns; i++) {
        if (converter->texts[i].list_text != nullptr)
            g_string_free(converter->texts[i].list_text, true);
    }
    budget_free(converter->texts);
    budget_free(converter->cells);
    g_free(converter->native_types);
    g_free(converter->used_indexes);
    g_free((bool *)converter->scan.used_columns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowConverter, clear_converter)

static bool reserve_columns(RowConverter *converter, size_t n_columns)
{
    if (n_columns <= converter->n_columns)
        return true;
    if (!budget_grow(converter->scan.budget, &converter->cells, &converter->cells_capacity,
                     n_columns, sizeof *converter->cells) ||
        !budget_grow(converter->scan.budget, &converter->texts, &converter->texts_capacity,
                     n_columns, sizeof *converter->texts))
        return false;
    /* The reallocation invalidates every `integer_text`, which points into `texts`. */
    for (size_t i = 0; i < n_columns; i++) {
        converter->cells[i] = cell_from_string("");
        converter->texts[i] = (ColumnText){
            .list_text = i < converter->n_columns ? converter->texts[i].list_text : nullptr};
    }
    converter->n_columns = n_columns;
    return true;
}

static Cell format_cell(RowConverter *converter, size_t column, const TypedCell *cell)
{
    ColumnText *text = &converter->texts[column];
    if (cell->type == CELL_NULL || (cell->type == CELL_NUMBER && isnan(cell->number)))
        return cell_from_string("");
    if (column < converter->n_planned_columns &&
        (converter->native_types[column] >> cell->type & 1) != 0)
        return cell_from_string("0"); /* This placeholder only shows that the cell is not empty. */
    if (cell->type == CELL_LIST) {
        if (text->list_text == nullptr)
            text->list_text = g_string_new(nullptr);
        typed_cell_append_list(g_string_truncate(text->list_text, 0), cell);
        return (Cell){text->list_text->str, text->list_text->len};
    }
    if (cell->type != CELL_INTEGER) {
        text->integer_text.length = 0;
        return typed_cell_format_scalar(cell, &text->buffer);
    }
    if (text->integer_text.length == 0 || text->integer != cell->integer) {
        text->integer = cell->integer;
        text->integer_text = typed_cell_format_scalar(cell, &text->buffer);
    }
    return text->integer_text;
}

static bool convert_row(RowConverter *converter, const TypedCell *cells, size_t n_columns,
                        GError **error)
{
    const size_t *used_indexes = converter->used_indexes;
    bool has_value = false;
    for (size_t i = 0; i < (used_indexes != nullptr ? converter->n_used_columns : n_columns); i++) {
        size_t column = used_indexes != nullptr ? used_indexes[i] : i;
        converter->cells[column] = cells[column].type == CELL_TEXT
                                       ? cells[column].text
                                       : format_cell(converter, column, &cells[column]);
        has_value = has_value || cell_trim(converter->cells[column]).length > 0;
    }
    Row row = {converter->cells, n_columns};
    if (converter->text_sink != nullptr)
        return converter->text_sink->on_row(converter->text_sink->context, row, error);
    /* Where the format defines the columns, a row of nulls is a record and not a blank line. */
    if (!has_value && (converter->source->names.n_cells == 0 || converter->part == nullptr)) {
        if (converter->part != nullptr && converter->n_rows_to_skip == 0)
            converter->part->n_empty_rows += n_columns > 1;
        return true;
    }
    if (converter->n_rows_to_skip > 0) {
        converter->n_rows_to_skip--;
        return true;
    }
    if (converter->part != nullptr)
        return table_part_add_typed_row(converter->part, row, cells, error);
    if (converter->graphs != nullptr)
        return graph_query_add_row(converter->graphs, row, error);
    converter->scan.is_done = table_sample_is_full(converter->sample);
    return converter->scan.is_done || table_sample_add_row(converter->sample, row, error);
}

bool row_scan_is_column_used(const RowScan *scan, size_t column)
{
    const RowConverter *converter = (const RowConverter *)scan;
    if (converter->part == nullptr)
        return converter->sample == nullptr;
    return column < converter->n_planned_columns
               ? converter->native_types[column] != ALL_CELL_TYPES
               : converter->part->job->plan->allows_extra_item_columns;
}

const TablePlan *row_scan_get_plan(const RowScan *scan)
{
    const TablePart *part = ((const RowConverter *)scan)->part;
    return part != nullptr ? part->job->plan : nullptr;
}

bool row_scan_add_batch(RowScan *scan, const RowBatch *batch, GError **error)
{
    RowConverter *converter = (RowConverter *)scan;
    const RowSource *source = converter->source;
    g_assert(source->names.n_cells == 0 || batch->n_columns == source->names.n_cells);
    if (!reserve_columns(converter, batch->n_columns))
        return budget_check(scan->budget, error);
    if (converter->part != nullptr && batch->dictionary_id != converter->dictionary_id)
        table_importer_clear_dictionary(converter->part->importer);
    converter->dictionary_id = batch->dictionary_id;
    for (size_t i = 0; i < batch->n_rows && !scan->is_done; i++) {
        if ((converter->part != nullptr &&
             !pair_rows_add(converter->part, batch->cells, batch->n_rows, batch->n_columns, &i,
                            error)) ||
            (i < batch->n_rows && !convert_row(converter, batch->cells + i * batch->n_columns,
                                               batch->n_columns, error))) {
            g_prefix_error(error, "%s, %s %" PRIu64 ": ", converter->file_name,
                           source->row_noun != nullptr ? source->row_noun : "row",
                           batch->first_row_number + i);
            return false;
        }
    }
    return budget_check(scan->budget, error);
}

static RowConverter create_converter(const RowSource *source, const ReadContext *read_context)
{
    return (RowConverter){.scan = {.n_parts = 1, .budget = read_context->budget},
                          .source = source,
                          .file_name = read_context->name};
}

typedef struct {
    TableInput input;
    const RowSource *source;
    unsigned threads;
} TypedInput;

static unsigned count_parts(const TableInput *input, [[maybe_unused]] size_t first_row)
{
    const TypedInput *typed_input = (const TypedInput *)input;
    return CLAMP(typed_input->source->max_parts, 1, typed_input->threads);
}

static void select_used_columns(RowConverter *converter, size_t n_columns)
{
    bool *used_columns = g_new(bool, n_columns);
    converter->used_indexes = g_new(size_t, n_columns);
    for (size_t column = 0; column < n_columns; column++) {
        used_columns[column] = column < converter->n_planned_columns &&
                               converter->native_types[column] != ALL_CELL_TYPES;
        if (used_columns[column])
            converter->used_indexes[converter->n_used_columns++] = column;
    }
    converter->scan.used_columns = used_columns;
}

static bool scan_part(const TableInput *input, TablePart *part, GError **error)
{
    const RowSource *source = ((const TypedInput *)input)->source;
    g_auto(RowConverter) converter = create_converter(source, part->job->read_context);
    converter.scan.part_index = part->index;
    converter.scan.n_parts = part->n_parts;
    converter.part = part;
    converter.native_types = table_plan_get_native_types(part->job->plan);
    converter.n_planned_columns = part->job->plan->n_columns;
    if (source->names.n_cells > 0)
        select_used_columns(&converter, source->names.n_cells);
    else if (part->index == 0)
        converter.n_rows_to_skip = part->job->first_row;
    return source->scan_rows(source->context, &converter.scan, error);
}

static TableSample *take_sample(const RowSource *source, const ReadContext *read_context,
                                GError **error)
{
    g_autoptr(TableSample) sample = table_sample_new(read_context->budget);
    g_auto(RowConverter) converter = create_converter(source, read_context);
    converter.sample = sample;
    sample->has_names = source->names.n_cells > 0;
    if ((sample->has_names && !table_sample_add_row(sample, source->names, error)) ||
        !source->scan_rows(source->context, &converter.scan, error))
        return nullptr;
    sample->is_complete = !converter.scan.is_done;
    return g_steal_pointer(&sample);
}

static Snapshot *read_edges(const RowSource *source, const TableSample *sample, size_t header_index,
                            const ReadContext *read_context, GError **error)
{
    g_auto(RowConverter) converter = create_converter(source, read_context);
    converter.graphs = graph_query_new(read_context, sample->rows[header_index], error);
    converter.n_rows_to_skip = sample->has_names ? 0 : header_index + 1;
    Snapshot *snapshot =
        converter.graphs != nullptr && source->scan_rows(source->context, &converter.scan, error)
            ? graph_query_finish(converter.graphs, nullptr, nullptr, error)
            : nullptr;
    graph_query_free(converter.graphs);
    return snapshot;
}

bool row_source_scan_text(const RowSource *source, const char *name, const RowSink *sink,
                          Budget *budget, GError **error)
{
    g_auto(RowConverter) converter = {.scan = {.n_parts = 1, .budget = budget},
                                      .source = source,
                                      .file_name = name,
                                      .text_sink = sink};
    return sink->on_header(sink->context, source->names, error) &&
           source->scan_rows(source->context, &converter.scan, error);
}

GPtrArray *row_source_read(const RowSource *source, ReadContext *read_context, GError **error)
{
    g_autoptr(TableSample) sample = take_sample(source, read_context, error);
    if (sample == nullptr)
        return nullptr;
    size_t header_index =
        sample->has_names ? 0 : row_list_find_table_start(sample->rows, sample->n_rows);
    if (sample->n_rows > 0 &&
        graph_columns_is_edge_table(read_context->spec, sample->rows[header_index]))
        return read_context_wrap_snapshot(
            read_edges(source, sample, header_index, read_context, error));
    TypedInput typed_input = {.input = {.sample = sample,
                                        .default_layout = source->default_layout,
                                        .count_parts = count_parts,
                                        .scan_part = scan_part},
                              .source = source,
                              .threads = read_context->threads};
    return table_reader_read(&typed_input.input, read_context, error);
}
