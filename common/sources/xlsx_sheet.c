#include "common/sources/xlsx_sheet.h"

#include "common/sources/cell_storage.h"
#include "common/sources/number_cell.h"
#include "common/sources/xlsx_ranges.h"

/* Formatting alone can extend the declared range to all columns, so rows are not padded further. */
constexpr size_t MAX_DECLARED_WIDTH = 256;

/* The values of the attribute "t" of a cell. */
typedef enum {
    KIND_NUMBER,
    KIND_SHARED_STRING,
    KIND_STRING,
    KIND_BOOLEAN,
    KIND_ERROR
} XlsxCellKind;

/* The value of the merged range that is open in a column. */
typedef struct {
    uint32_t last_row;
    TypedCell cell;
    Buffer text;
} MergedValue;

typedef struct {
    PushParser parser;
    XlsxSheet *sheet;
    RowScan *scan;
    GError *row_error; /* An error whose message already contains the row number. */
    bool is_done, is_in_sheet_data, row_has_value;
    XlsxPosition position;
    /* The cell that is being parsed. */
    XlsxCellKind kind;
    XlsxStyle style;
    bool is_in_cell, has_formula;
    XlsxTextCollector collector;
    Buffer value_text;
    /* The current row, which has `width` of XLSX_MAX_COLUMNS cells. */
    TypedCell *cells;
    size_t width;
    Arena row_text;
    MergedValue *merged_values; /* One value for each of the first `merged_width` columns. */
    size_t merged_width, next_merge_index;
    uint64_t expanded_bytes; /* The size that the rows so far would have as CSV. */
} SheetReader;

/* Returns the non-negative integer in `text`, or UINT64_MAX if `text` is no such integer. */
static uint64_t parse_index(Cell text)
{
    TypedCell cell = number_cell_parse_literal(text);
    return cell.type == CELL_INTEGER && cell.integer >= 0 ? (uint64_t)cell.integer : UINT64_MAX;
}

static XlsxCellKind parse_cell_kind(Cell type)
{
    if (type.length == 0 || type.text[0] == 'n')
        return KIND_NUMBER;
    if (type.length == 1 && type.text[0] == 's')
        return KIND_SHARED_STRING;
    /* The type "d", an ISO 8601 date, is read as a string. */
    return type.text[0] == 'b' ? KIND_BOOLEAN : type.text[0] == 'e' ? KIND_ERROR : KIND_STRING;
}

static void start_cell(SheetReader *reader, const Tag *tag)
{
    Cell reference = tag_get_value(tag, "r");
    XlsxRange range = {.first = {.column = reader->position.column + 1}};
    if ((reference.text != nullptr && !xlsx_ranges_parse_reference(reference, &range)) ||
        range.first.column > XLSX_MAX_COLUMNS) {
        push_parser_reject(&reader->parser, "a cell reference is invalid", nullptr, nullptr);
        return;
    }
    Cell style_index = tag_get_value(tag, "s");
    reader->position.column = range.first.column;
    reader->kind = parse_cell_kind(tag_get_value(tag, "t"));
    reader->style = xlsx_package_get_style(reader->sheet->workbook,
                                           style_index.length > 0 ? parse_index(style_index) : 0);
    reader->is_in_cell = true;
    reader->has_formula = false;
    reader->value_text.size = 0;
}

static bool is_current_column_used(const SheetReader *reader)
{
    return reader->scan != nullptr &&
           row_scan_is_column_used(reader->scan, reader->position.column - 1);
}

static TypedCell convert_value(SheetReader *reader)
{
    const XlsxPackage *workbook = reader->sheet->workbook;
    if (reader->kind == KIND_STRING)
        xlsx_format_unescape_text(&reader->value_text, 0);
    Cell text = {(const char *)reader->value_text.data, reader->value_text.size};
    switch (reader->kind) {
    case KIND_NUMBER:
        return cell_storage_retain_text(&reader->row_text,
                                        xlsx_format_convert_number(cell_trim(text), reader->style,
                                                                   workbook->uses_1904_epoch,
                                                                   &(ValueBuffer){}));
    case KIND_SHARED_STRING: {
        uint64_t index = parse_index(cell_trim(text));
        Cell string = xlsx_package_get_string(workbook, index);
        if (string.text != nullptr)
            return (TypedCell){CELL_TEXT, index < UINT32_MAX ? (uint32_t)index + 1 : 0, {string}};
        push_parser_reject(&reader->parser, "a cell refers to a shared string that does not exist",
                           nullptr, nullptr);
        return (TypedCell){};
    }
    case KIND_BOOLEAN:
        return (TypedCell){.type = CELL_BOOLEAN,
                           .boolean =
                               cell_matches_keyword(text, (const char *[]){"1", "true", nullptr})};
    case KIND_ERROR:
        reader->sheet->error_cell_count += is_current_column_used(reader);
        return (TypedCell){};
    default:
        return cell_storage_retain_text(&reader->row_text,
                                        (TypedCell){.type = CELL_TEXT, .text = text});
    }
}

static void finish_cell(SheetReader *reader)
{
    reader->is_in_cell = false;
    if (reader->value_text.size > 0) {
        TypedCell cell = reader->cells[reader->position.column - 1] = convert_value(reader);
        reader->width = MAX(reader->width, reader->position.column);
        reader->row_has_value |= cell.type != CELL_TEXT || cell_trim(cell.text).length > 0;
    } else if (reader->has_formula && reader->kind != KIND_STRING &&
               is_current_column_used(reader)) {
        reader->is_done = true;
        error_set(&reader->row_error, ERROR_BAD_DATA,
                  "%s, row %u: the formula in column %u has no stored result; open the workbook in "
                  "a spreadsheet program and save it",
                  reader->sheet->workbook->file->name, reader->position.row,
                  reader->position.column);
    }
}

/* Stores the values of the merged ranges that start in the current row. */
static void open_merged_ranges(SheetReader *reader)
{
    const XlsxRange *ranges = (const XlsxRange *)reader->sheet->merges.data;
    for (; reader->next_merge_index < reader->sheet->merges.size / sizeof *ranges &&
           ranges[reader->next_merge_index].first.row <= reader->position.row;
         reader->next_merge_index++) {
        XlsxRange range = ranges[reader->next_merge_index];
        MergedValue *value = &reader->merged_values[range.first.column - 1];
        if (range.first.row < reader->position.row || value->last_row >= range.first.row)
            continue;
        reader->merged_width = MAX(reader->merged_width, range.first.column);
        value->last_row = range.last.row;
        value->cell = reader->cells[range.first.column - 1];
        if (value->cell.type != CELL_TEXT || value->cell.text.length == 0)
            continue;
        value->text.budget = reader->parser.budget;
        value->text.size = 0;
        buffer_append(&value->text, value->cell.text.text, value->cell.text.length);
        value->cell.text = (Cell){(const char *)value->text.data, value->text.size};
    }
}

static bool emit_row(SheetReader *reader, GError **error)
{
    open_merged_ranges(reader);
    for (size_t column = 0; column < reader->width; column++) {
        if (column < reader->merged_width &&
            reader->merged_values[column].last_row >= reader->position.row)
            reader->cells[column] = reader->merged_values[column].cell;
        const TypedCell *cell = &reader->cells[column];
        reader->expanded_bytes += 1 + (cell->type == CELL_TEXT ? cell->text.length : 0);
    }
    RowBatch batch = {.cells = reader->cells,
                      .n_rows = 1,
                      .n_columns = reader->width,
                      .first_row_number = reader->position.row};
    return budget_check(reader->parser.budget, error) &&
           text_file_check_expansion(reader->sheet->workbook->file, reader->expanded_bytes,
                                     error) &&
           row_scan_add_batch(reader->scan, &batch, error);
}

static void finish_row(SheetReader *reader)
{
    if (!reader->row_has_value)
        return;
    reader->sheet->has_value = true;
    reader->is_done =
        reader->scan == nullptr || !emit_row(reader, &reader->row_error) || reader->scan->is_done;
    memset(reader->cells, 0, reader->width * sizeof *reader->cells);
    arena_rewind(&reader->row_text, (ArenaMark){});
    reader->row_has_value = false;
}

static void on_start(void *context, const Tag *tag)
{
    SheetReader *reader = context;
    XlsxRange range;
    xlsx_collector_track_element(&reader->collector, &reader->parser, tag->name, true);
    if (reader->is_done)
        return;
    if (reader->is_in_cell) {
        reader->has_formula |= strcmp(tag->name, "f") == 0;
    } else if (reader->is_in_sheet_data && strcmp(tag->name, "c") == 0) {
        start_cell(reader, tag);
    } else if (reader->is_in_sheet_data && strcmp(tag->name, "row") == 0) {
        uint64_t row_number = parse_index(tag_get_value(tag, "r"));
        reader->position = (XlsxPosition){
            .row = row_number <= UINT32_MAX ? (uint32_t)row_number : reader->position.row + 1};
    } else if (strcmp(tag->name, "dimension") == 0 &&
               xlsx_ranges_parse_reference(tag_get_value(tag, "ref"), &range)) {
        reader->width = MAX(reader->width, MIN(range.last.column, MAX_DECLARED_WIDTH));
    } else if (strcmp(tag->name, "sheetData") == 0) {
        reader->is_in_sheet_data = true;
    }
}

static void on_end(void *context, const char *name)
{
    SheetReader *reader = context;
    xlsx_collector_track_element(&reader->collector, &reader->parser, name, false);
    if (reader->is_done)
        return;
    if (reader->is_in_cell && strcmp(name, "c") == 0)
        finish_cell(reader);
    else if (strcmp(name, "row") == 0)
        finish_row(reader);
    else if (strcmp(name, "sheetData") == 0)
        reader->is_in_sheet_data = false;
}

static void on_text(void *context, Cell text)
{
    xlsx_collector_add_text(&((SheetReader *)context)->collector, text);
}

static bool parse_sheet(SheetReader *reader, GError **error)
{
    const TextFile *part = reader->sheet->part;
    bool ok = true;
    for (uint64_t offset = part->begin; ok && !reader->is_done && offset < part->end;
         offset += TEXT_FILE_CHUNK_BYTES)
        ok = push_parser_feed(&reader->parser, offset,
                              MIN(offset + TEXT_FILE_CHUNK_BYTES, part->end));
    ok = ok && (reader->is_done || push_parser_finish(&reader->parser));
    if (ok && reader->row_error == nullptr)
        return true;
    GError **first_error =
        reader->row_error != nullptr ? &reader->row_error : &reader->parser.error;
    g_propagate_error(error, g_steal_pointer(first_error));
    return false;
}

bool xlsx_sheet_scan_rows(void *context, RowScan *scan, GError **error)
{
    XlsxSheet *sheet = context;
    Budget *budget = sheet->workbook->budget;
    budget_auto TypedCell *cells = budget_alloc0(budget, XLSX_MAX_COLUMNS, sizeof *cells);
    budget_auto MergedValue *merged_values =
        budget_alloc0(budget, sheet->merges.size > 0 ? XLSX_MAX_COLUMNS : 1, sizeof *merged_values);
    if (cells == nullptr || merged_values == nullptr)
        return budget_check(budget, error);
    SheetReader reader = {.sheet = sheet,
                          .scan = scan,
                          .collector = {.output = &reader.value_text},
                          .value_text = {.budget = budget},
                          .cells = cells,
                          .row_text = {.budget = budget},
                          .merged_values = merged_values};
    sheet->has_value = false;
    sheet->error_cell_count = 0;
    push_parser_init(&reader.parser, (PushHandlers){on_start, on_end, on_text, nullptr},
                     sheet->part, budget);
    bool ok = parse_sheet(&reader, error);
    push_parser_clear(&reader.parser);
    buffer_clear(&reader.value_text);
    arena_clear(&reader.row_text);
    for (size_t column = 0; column < reader.merged_width; column++)
        buffer_clear(&merged_values[column].text);
    return ok;
}
