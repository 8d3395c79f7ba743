#include "xml/user_table.h"

#include <math.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/formats/value_format.h"
#include "common/text/csv_sample.h"
#include "common/text/number.h"

enum { MAX_COLUMNS = 1000, MAX_CELLS = 1000000 };

constexpr double MAX_EXACT_MAGNITUDE = 1e13;

DataTable *user_table_new(Budget *budget)
{
    return data_table_new("rows", nullptr, budget);
}

static char *normalize_cell(Cell raw_cell, GError **error)
{
    char *text = item_normalize(raw_cell.text, raw_cell.length, false, nullptr);
    if (text == nullptr)
        error_set(error, ERROR_BAD_DATA,
                  "a cell must be UTF-8 text of up to %d bytes, without control characters",
                  ITEM_MAX_BYTES);
    return text;
}

static bool add_column(DataTable *table, Cell raw_cell, DataCellType type, GError **error)
{
    g_autofree char *name = normalize_cell(raw_cell, error);
    if (name == nullptr)
        return false;
    if (table->n_columns == MAX_COLUMNS)
        return error_set(error, ERROR_BAD_DATA, "a table exceeds the limit of %d columns",
                         MAX_COLUMNS);
    for (size_t i = 0; i < table->n_columns; i++) {
        if (g_str_equal(table->columns[i].name, name))
            return error_set(error, ERROR_BAD_DATA, "two columns are named \"%s\"", name);
    }
    data_table_add_column(table, name, type);
    return budget_check(table->arena.budget, error);
}

bool user_table_add_column(DataTable *table, const char *name, DataCellType type, GError **error)
{
    return add_column(table, cell_from_string(name), type, error);
}

static bool add_cell(DataTable *table, Cell raw_cell, GError **error)
{
    g_autofree char *text = normalize_cell(raw_cell, error);
    if (text == nullptr || !user_table_check(table, error))
        return false;
    if (table->n_cells == MAX_CELLS)
        return error_set(error, ERROR_BAD_DATA, "a table exceeds the limit of %d cells", MAX_CELLS);
    const DataTableColumn *column = &table->columns[table->n_cells % table->n_columns];
    if (column->type == CELL_TYPE_NUMBER && *text != '\0' && !data_table_is_number(text))
        return error_set(error, ERROR_BAD_DATA, "\"%s\" in column \"%s\" is not a number", text,
                         column->name);
    data_table_add_text(table, *text != '\0' ? text : nullptr);
    return true;
}

bool user_table_add_cell(DataTable *table, const char *text, GError **error)
{
    return add_cell(table, cell_from_string(text), error);
}

bool user_table_check_row(const DataTable *table, size_t n_cells, GError **error)
{
    return budget_check(table->arena.budget, error) &&
           (n_cells == table->n_columns ||
            error_set(error, ERROR_BAD_DATA, "a row has %zu cells, but the table has %zu columns",
                      n_cells, table->n_columns));
}

bool user_table_check(const DataTable *table, GError **error)
{
    return budget_check(table->arena.budget, error) &&
           (table->n_columns > 0 || error_set(error, ERROR_BAD_DATA, "a table has no columns"));
}

static bool column_contains_character(const DataTable *table, size_t column, char character)
{
    for (size_t cell_index = column; cell_index < table->n_cells; cell_index += table->n_columns) {
        if (table->cells[cell_index] != nullptr &&
            strchr(table->cells[cell_index], character) != nullptr)
            return true;
    }
    return false;
}

/*
 * Returns true if `cell` is empty or numeric; a code with a leading zero, such as 007, is not
 * numeric. Writes the normalized number to `text`, or "" if `cell` is already canonical, so that
 * all digits of `cell` are preserved.
 */
static bool normalize_number(const char *cell, DecimalMark decimal_mark,
                             char text[TEXT_NUMBER_BYTES + 1])
{
    double number = 0;
    *text = '\0';
    if (cell == nullptr ||
        (data_table_is_number(cell) && (decimal_mark != DECIMAL_COMMA || !strchr(cell, '.'))))
        return true;
    bool has_leading_zero = cell[0] == '0' && (g_ascii_isdigit(cell[1]) ||
                                               (decimal_mark == DECIMAL_COMMA && cell[1] == '.'));
    if (*cell == '+' || has_leading_zero ||
        !number_parse(cell_from_string(cell), decimal_mark, &number, nullptr) ||
        !(fabs(number) < MAX_EXACT_MAGNITUDE))
        return false;
    *value_format_double(text, number) = '\0';
    return true;
}

/* Converts `column` to numbers only if every cell is numeric. */
static bool try_convert_to_numbers(DataTable *table, size_t column, DecimalMark decimal_mark)
{
    char text[TEXT_NUMBER_BYTES + 1];
    for (size_t cell_index = column; cell_index < table->n_cells; cell_index += table->n_columns) {
        if (!normalize_number(table->cells[cell_index], decimal_mark, text))
            return false;
    }
    table->columns[column].type = CELL_TYPE_NUMBER;
    for (size_t cell_index = column; cell_index < table->n_cells; cell_index += table->n_columns) {
        normalize_number(table->cells[cell_index], decimal_mark, text);
        char *cell_copy = *text != '\0' ? arena_alloc(&table->arena, sizeof text, 1) : nullptr;
        if (cell_copy != nullptr)
            table->cells[cell_index] = memcpy(cell_copy, text, strlen(text) + 1);
    }
    return true;
}

/*
 * Converts each column that contains only numbers. If any column uses decimal commas, "1.200" in
 * another column is parsed as the integer 1200.
 */
static void infer_numeric_columns(DataTable *table, bool expects_decimal_commas)
{
    bool has_decimal_commas = false;
    for (size_t column = 0; expects_decimal_commas && column < table->n_columns; column++)
        has_decimal_commas |= column_contains_character(table, column, ',') &&
                              try_convert_to_numbers(table, column, DECIMAL_COMMA);
    for (size_t column = 0; column < table->n_columns; column++) {
        if (table->columns[column].type == CELL_TYPE_NUMBER ||
            (expects_decimal_commas && column_contains_character(table, column, ',')))
            continue;
        if (!has_decimal_commas || !try_convert_to_numbers(table, column, DECIMAL_COMMA))
            try_convert_to_numbers(table, column, DECIMAL_PREFER_POINT);
    }
}

void user_table_infer_types(DataTable *table)
{
    infer_numeric_columns(table, false);
}

static bool add_row(void *context, Row row, GError **error)
{
    DataTable *table = context;
    if (!user_table_check_row(table, MAX(row_get_used_column_count(row), table->n_columns), error))
        return error_append_row(error, "row", row);
    for (size_t column = 0; column < table->n_columns; column++) {
        if (!add_cell(table, row_get_cell(row, column), error))
            return false;
    }
    return true;
}

DataTable *user_table_read(const TextFile *file, Budget *budget, GError **error)
{
    g_autoptr(CsvSample) sample = csv_sample_new(file, 0, nullptr, budget, error);
    if (sample == nullptr)
        return nullptr;
    g_autoptr(DataTable) table = user_table_new(budget);
    size_t header_index = csv_sample_find_table_start(sample);
    Row header = header_index < sample->n_rows ? sample->rows[header_index] : (Row){0};
    for (size_t column = 0; column < row_get_used_column_count(header); column++) {
        if (!add_column(table, row_get_cell(header, column), CELL_TYPE_TEXT, error)) {
            text_file_add_error_location(file, sample->row_offsets[header_index], error);
            return nullptr;
        }
    }
    RowSink sink = {.on_row = add_row, .context = table};
    if (!user_table_check(table, error) ||
        !csv_sample_scan_from(sample, header_index + 1, file, &sink, budget, error) ||
        !budget_check(budget, error))
        return nullptr;
    /* Spreadsheets use semicolons as delimiters in locales with a decimal comma. */
    infer_numeric_columns(table, sample->delimiter == ';');
    return budget_check(budget, error) ? g_steal_pointer(&table) : nullptr;
}
