#include "common/sources/table_body.h"

#include "common/base/dictionary.h"

bool cell_has_digit(Cell cell)
{
    for (size_t i = 0; i < cell.length; i++) {
        if (g_ascii_isdigit(cell.text[i]))
            return true;
    }
    return false;
}

bool cell_is_integer(Cell cell)
{
    for (size_t i = 0; i < cell.length; i++) {
        if (!g_ascii_isdigit(cell.text[i]))
            return false;
    }
    return cell.length > 0;
}

bool cell_is_boolean(Cell cell)
{
    if (cell.length == 0 || (cell.text[0] != '0' && cell.text[0] != '1'))
        return cell_matches_keyword(cell, (const char *[]){"true", "false", nullptr});
    size_t length = 1;
    if (cell.length > 2 && (cell.text[1] == '.' || cell.text[1] == ',')) {
        for (length = 2; length < cell.length && cell.text[length] == '0';)
            length++;
    }
    /* A comma or a point before three digits can be a thousands separator. */
    if (length == cell.length)
        return length != strlen("1,000") || cell.text[0] == '0';
    return cell_matches_keyword((Cell){cell.text + length, cell.length - length},
                                (const char *[]){"e+00", nullptr});
}

uint64_t cell_extract_number(Cell cell)
{
    uint64_t number = 0;
    for (size_t i = 0; i < cell.length; i++)
        number = g_ascii_isdigit(cell.text[i]) ? 10 * number + (cell.text[i] - '0') : number;
    return number;
}

bool table_body_is_missing(const TableBody *body, Cell cell)
{
    return cell.length == 0 || missing_value_is_marker(&body->missing_value_rule, cell) ||
           missing_value_is_declared(&body->missing_value_rule, cell);
}

size_t table_body_count_matches(const TableBody *body, size_t column, CellPredicate predicate)
{
    size_t count = 0;
    for (size_t row = 0; row < body->n_rows; row++)
        count += predicate(table_body_get_cell(body, row, column));
    return count;
}

static bool is_nonempty(Cell cell)
{
    return cell.length > 0;
}

size_t table_body_count_nonempty(const TableBody *body, size_t column)
{
    return table_body_count_matches(body, column, is_nonempty);
}

bool table_body_all_match(const TableBody *body, size_t column, CellPredicate predicate)
{
    bool has_nonempty_cell = false;
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        if (cell.length > 0 && !predicate(cell))
            return false;
        has_nonempty_cell |= cell.length > 0;
    }
    return has_nonempty_cell;
}

size_t table_body_count_distinct(const TableBody *body, size_t column)
{
    g_autoptr(Dictionary) values = dictionary_new(body->budget);
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        if (cell.length > 0)
            dictionary_add(values, cell.text, cell.length);
    }
    return dictionary_get_size(values);
}

bool table_body_is_counter(const TableBody *body, size_t column)
{
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        if (!cell_has_digit(cell) ||
            (row > 0 && cell_extract_number(cell) !=
                            cell_extract_number(table_body_get_cell(body, row - 1, column)) + 1))
            return false;
    }
    return body->n_rows >= 2;
}

bool table_body_is_ascending(const TableBody *body, size_t column)
{
    uint64_t previous_number = 0;
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        if (!cell_is_integer(cell) || cell_extract_number(cell) < previous_number)
            return false;
        previous_number = cell_extract_number(cell);
    }
    return true;
}
