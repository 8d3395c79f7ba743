/*
 * common/text/rows.h: rows of text cells from a file, a database or a cube.
 *
 * The first line of a data error's message must not contain data, because only that line may be
 * sent outside a site. Values, sample rows and database messages go on subsequent lines: see
 * error_append_row().
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

/* A borrowed string that is not NUL-terminated. An SQL null value is an empty cell. */
typedef struct {
    const char *text;
    size_t length;
} Cell;

typedef struct {
    const Cell *cells;
    size_t n_cells;
} Row;

/*
 * Handles one row. Returns false, with `error` set, to end the read. The caller adds the line or
 * row number to the error.
 */
typedef bool (*RowHandler)(void *context, Row row, GError **error);

typedef struct {
    RowHandler on_header; /* Called once with the column names, before the rows. */
    RowHandler on_row;
    void *context;
} RowSink;

#define NO_COLUMN SIZE_MAX

static inline Cell cell_from_string(const char *text)
{
    return (Cell){text, strlen(text)};
}

static inline bool cell_equal(Cell a, Cell b)
{
    return a.length == b.length &&
           (a.length == 0 || (a.text[0] == b.text[0] && memcmp(a.text, b.text, a.length) == 0));
}

Cell cell_trim_slow_path(Cell cell);

/* Returns `cell` without leading and trailing white space, including no-break spaces. */
static inline Cell cell_trim(Cell cell)
{
    if (cell.length > 0 && (signed char)cell.text[0] > ' ' &&
        (signed char)cell.text[cell.length - 1] > ' ')
        return cell;
    return cell_trim_slow_path(cell);
}

/* Returns whether `cell` equals one of the null-terminated ASCII `keywords`, ignoring case. */
bool cell_matches_keyword(Cell cell, const char *const *keywords);

/* Returns the trimmed cell at `column`, or an empty cell past the end of `row`. */
static inline Cell row_get_cell(Row row, size_t column)
{
    return column < row.n_cells ? cell_trim(row.cells[column]) : (Cell){"", 0};
}

/* Returns the number of cells up to and including the last non-empty one. */
static inline size_t row_get_used_column_count(Row row)
{
    size_t width = row.n_cells;
    while (width > 0 && row_get_cell(row, width - 1).length == 0)
        width--;
    return width;
}

/* Returns `name` case-folded and without spaces and punctuation. Free the result with g_free(). */
char *column_normalize_name(Cell name);

/* Returns whether `column_ref` is a 1-based column position rather than a name. */
bool column_is_position(const char *column_ref);

/*
 * Returns the index of the column `column_ref`, matching by position, exact name,
 * column_normalize_name(), or the part of a name after its last dot, in that order. Fails and
 * returns NO_COLUMN unless exactly one column matches.
 */
size_t column_find(Row names, const char *column_ref, GError **error);

/*
 * Appends a line with `row`, truncated and sanitized for printing, to the message of `error`.
 * Returns false.
 */
bool error_append_row(GError **error, const char *caption, Row row);
bool error_append_cell(GError **error, const char *caption, Cell cell);

/* Removes all lines but the first from the message of `error`. */
void error_strip_data_lines(GError *error);
