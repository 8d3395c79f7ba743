#include "common/text/row_list.h"

enum { ERROR_CONTEXT_ROWS = 4 };

bool row_copy(Row row, Budget *budget, Row *copy, GError **error)
{
    size_t bytes = row.n_cells * sizeof(Cell);
    for (size_t i = 0; i < row.n_cells; i++)
        bytes += row.cells[i].length;
    Cell *cells = budget_alloc(budget, bytes, 1);
    if (cells == nullptr) {
        budget_check(budget, error);
        return false;
    }
    char *text = (char *)(cells + row.n_cells);
    for (size_t i = 0; i < row.n_cells; i++) {
        Cell cell = row_get_cell(row, i);
        cells[i] =
            cell.length > 0 ? (Cell){memcpy(text, cell.text, cell.length), cell.length} : cell;
        text += cell.length;
    }
    *copy = (Row){cells, row.n_cells};
    return true;
}

size_t row_list_count_comments(const Row *rows, size_t n_rows)
{
    size_t count = 0;
    while (count + 1 < n_rows && rows[count].cells[0].length > 1 &&
           memcmp(rows[count].cells[0].text, "# ", 2) == 0)
        count++;
    return count;
}

size_t row_list_find_table_start(const Row *rows, size_t n_rows)
{
    size_t first_row = row_list_count_comments(rows, n_rows);
    for (size_t i = first_row; i < MIN(n_rows, first_row + MAX_TITLE_ROWS); i++) {
        if (row_get_used_column_count(rows[i]) > 1)
            return i;
    }
    return first_row;
}

bool row_list_append_to_error(const Row *rows, size_t n_rows, GError **error)
{
    for (size_t i = 0; i < MIN(n_rows, ERROR_CONTEXT_ROWS); i++) {
        g_autofree char *caption = g_strdup_printf("row %zu", i + 1);
        error_append_row(error, caption, rows[i]);
    }
    return false;
}
