/* common/sources/table_body.h: the sampled data rows under one candidate reading of a table. */
#pragma once

#include "common/sources/missing_values.h"
#include "common/sources/table_sample.h"

typedef struct {
    Row names; /* The header, which has no cells if the reading has no header. */
    const Row *rows;
    size_t n_rows;
    size_t n_columns;    /* The filled width of the header or of the widest row. */
    bool is_rectangular; /* True if all rows have the same number of cells. */
    MissingValueRule missing_value_rule;
    Budget *budget;
} TableBody;

static inline Cell table_body_get_cell(const TableBody *body, size_t row, size_t column)
{
    return column < body->rows[row].n_cells ? body->rows[row].cells[column] : (Cell){"", 0};
}

typedef bool (*CellPredicate)(Cell cell);

bool cell_has_digit(Cell cell);
bool cell_is_integer(Cell cell); /* Returns whether `cell` consists of one or more digits. */

/* Returns whether `cell` is 0, 1, true or false, also in a notation such as 1.00e+00. */
bool cell_is_boolean(Cell cell);

/* Returns the number that the digits of `cell` form, ignoring all other characters. */
uint64_t cell_extract_number(Cell cell);

/* Returns whether `cell` is empty, a marker such as NA, or a declared missing value. */
bool table_body_is_missing(const TableBody *body, Cell cell);

/* Returns the number of rows whose cell in `column` satisfies `predicate`. */
size_t table_body_count_matches(const TableBody *body, size_t column, CellPredicate predicate);

/* Returns the number of rows whose cell in `column` is not empty. */
size_t table_body_count_nonempty(const TableBody *body, size_t column);

/* Returns whether `column` has a non-empty cell, and all such cells satisfy `predicate`. */
bool table_body_all_match(const TableBody *body, size_t column, CellPredicate predicate);

/* Returns the number of distinct non-empty cells in `column`. */
size_t table_body_count_distinct(const TableBody *body, size_t column);

/* Returns whether `column` numbers two or more rows consecutively, as in 1 2 3 or T7 T8 T9. */
bool table_body_is_counter(const TableBody *body, size_t column);

/* Returns whether `column` contains only integers, and none is less than the preceding one. */
bool table_body_is_ascending(const TableBody *body, size_t column);
