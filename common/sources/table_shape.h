/* common/sources/table_shape.h: locates the top row of a table, and tests whether it is a header.
 */
#pragma once

#include "common/sources/table_body.h"
#include "common/sources/table_layout.h"

/* The values match the choices of the "header" option. */
typedef enum { HEADER_UNKNOWN, HEADER_PRESENT, HEADER_ABSENT } HeaderState;

/* Features of the sampled rows, which are independent of the reading. */
typedef struct {
    const TableSample *sample;
    const SourceSpec *spec;
    size_t top_index; /* The index of the candidate header, which follows any titles. */
    Row top_row;
    /* The number of rows between the header and the data, in which Orange describes the columns. */
    size_t n_annotation_rows;
    bool is_orange_basket_file;  /* True if the file name ends in .basket or .bsk. */
    HeaderState declared_header; /* What the options or the file format state about the header. */
    TableBody body;              /* The rows below the top row. */
    /* True if a cell of the top row recurs, which is typical of items but not of column names. */
    bool has_repeated_top_row_value;
    bool has_cross_column_value;      /* True if some value occurs in two columns. */
    bool has_duplicate_in_row;        /* True if some value occurs twice in one row. */
    bool has_mostly_duplicate_values; /* True if most cells repeat an earlier value. */
    bool are_rows_identical;
    /* True if all rows have as many cells as the top row, and that is more than one. */
    bool has_uniform_width;
    /* True if the width is uniform and all rows are filled to the same column as the top row. */
    bool has_no_empty_cells;
    /* True if at least four in five rows have as many cells as the top row. */
    bool has_mostly_uniform_width;
} TableShape;

/*
 * Measures the rows of the non-empty `sample`. `file_name` may indicate an Orange table. The
 * features that compare values remain false until table_shape_compare_values() is called.
 */
TableShape table_shape_measure(const TableSample *sample, const SourceSpec *spec,
                               const char *file_name);
[[nodiscard]] bool table_shape_compare_values(TableShape *shape, GError **error);

/* Returns the data rows of a reading that has a header, or that has none. */
TableBody table_shape_get_body(const TableShape *shape, bool has_header);

/* Returns what the data shows about the header, given `layout`, which may be LAYOUT_UNKNOWN. */
HeaderState table_shape_detect_header(const TableShape *shape, TableLayout layout);

/* Returns whether the top row is 0, 1, 2 and so on, which are the default names of pandas. */
bool table_shape_has_position_names(const TableShape *shape);

/* Returns whether the rows resemble baskets without a header, and not the records of a table. */
bool table_shape_resembles_baskets(const TableShape *shape);

/* Returns whether Orange's annotation rows declare that `column` is not a feature. */
bool table_shape_is_annotated_metadata(const TableShape *shape, size_t column);
