#include "common/sources/sample_repair.h"

#include "common/sources/table_body.h"
#include "common/text/list_syntax.h"

enum { MAX_LIST_COLUMN = 8 };

static bool replace_row(TableSample *sample, size_t index, Row row, GError **error)
{
    Row copy;
    if (!row_copy(row, sample->budget, &copy, error))
        return false;
    budget_free((void *)sample->rows[index].cells);
    sample->rows[index] = copy;
    return true;
}

bool sample_repair_name_row_numbers(TableSample *sample, GError **error)
{
    Row names = sample->rows[0];
    TableBody body = {.rows = sample->rows + 1, .n_rows = sample->n_rows - 1};
    for (size_t row = 0; row < body.n_rows; row++) {
        if (body.rows[row].n_cells != names.n_cells + 1 ||
            !cell_is_integer(body.rows[row].cells[0]))
            return true;
    }
    if (names.n_cells < 2 || cell_is_integer(names.cells[0]) || body.n_rows < 3 ||
        !table_body_is_counter(&body, 0))
        return true;
    g_autofree Cell *cells = g_new(Cell, names.n_cells + 1);
    cells[0] = cell_from_string("");
    memcpy(cells + 1, names.cells, names.n_cells * sizeof *cells);
    return replace_row(sample, 0, (Row){cells, names.n_cells + 1}, error);
}

Row row_join_trailing_cells(Row row, size_t column, char delimiter, Buffer *buffer)
{
    size_t width = MAX(row_get_used_column_count(row), column + 1);
    size_t size = (column + 1) * sizeof(Cell);
    for (size_t i = column; i < width; i++)
        size += row.cells[i].length + 1;
    buffer->size = 0;
    Cell *cells = (Cell *)buffer_reserve(buffer, size);
    if (cells == nullptr)
        return (Row){};
    char *text = (char *)(cells + column + 1);
    char *end = text;
    for (size_t i = column; i < width; i++) {
        end = mempcpy(end, row.cells[i].text, row.cells[i].length);
        *end++ = delimiter;
    }
    memcpy(cells, row.cells, column * sizeof(Cell));
    cells[column] = (Cell){text, (size_t)(end - text) - 1};
    return (Row){cells, column + 1};
}

/* Returns whether every row, except possibly a header, ends in a list that starts at `column`. */
static bool has_split_lists(const TableSample *sample, size_t column, char delimiter,
                            Buffer *buffer)
{
    bool has_split_list = false;
    for (size_t i = 0; i < sample->n_rows; i++) {
        Row row = sample->rows[i];
        if (row.n_cells <= column)
            return false;
        Row joined_row = row_join_trailing_cells(row, column, delimiter, buffer);
        bool is_list_literal =
            list_parser_start(row_get_cell(joined_row, column)).kind != LIST_NONE;
        bool is_split = row_get_used_column_count(row) > column + 1;
        if (is_split ? !is_list_literal || list_parser_start(row.cells[column]).kind != LIST_NONE
                     : !is_list_literal && i > 0 && row.cells[column].length > 0)
            return false;
        has_split_list |= is_split;
    }
    return has_split_list;
}

bool sample_repair_join_lists(TableSample *sample, char delimiter, size_t *list_column,
                              GError **error)
{
    g_auto(Buffer) buffer = {.budget = sample->budget};
    size_t column = 0;
    while (column < MAX_LIST_COLUMN && !has_split_lists(sample, column, delimiter, &buffer))
        column++;
    *list_column = column < MAX_LIST_COLUMN ? column : NO_COLUMN;
    for (size_t i = 0; *list_column != NO_COLUMN && i < sample->n_rows; i++) {
        Row row = row_join_trailing_cells(sample->rows[i], column, delimiter, &buffer);
        if (!buffer.has_failed && !replace_row(sample, i, row, error))
            return false;
    }
    return budget_check(sample->budget, error);
}
