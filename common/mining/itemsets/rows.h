/*
 * common/mining/itemsets/rows.h: baskets as short lists of columns, the input of every algorithm.
 */
#pragma once

#include "common/mining/itemsets/workspace.h"

/* The row terminator. It is greater than any column, so one comparison ends the scan of a row. */
#define ROW_END UINT32_MAX

/*
 * A list of rows. Each row consists of its weight, at least two columns in ascending order, and
 * ROW_END.
 */
typedef struct {
    uint32_t *cells;
    size_t n_cells;
} Rows;

/* Returns the row after `row`. */
static inline const uint32_t *rows_get_next(const uint32_t *row)
{
    for (row++; *row != ROW_END; row++)
        continue;
    return row + 1;
}

/* Prefetches `n_cache_lines` cache lines from the start of `row`. */
static inline void rows_prefetch(const uint32_t *row, unsigned n_cache_lines)
{
    for (size_t line = 0; line < n_cache_lines; line++)
        __builtin_prefetch((const char *)row + 64 * line);
}

/*
 * Copies to `out` the columns of `row` that are below `width` and selected in `column_map`,
 * renumbered by that map, and returns their count.
 */
static inline uint32_t rows_project(const uint32_t *row, uint32_t width, const uint32_t *column_map,
                                    uint32_t *restrict out)
{
    uint32_t length = 0;
    for (row++; *row < width; row++) {
        out[length] = column_map[*row] - 1;
        length += column_map[*row] != 0;
    }
    return length;
}

/*
 * Sorts and appends the first `length` columns of the workspace's row. The caller must have
 * reserved enough capacity.
 */
static inline void rows_append(Rows *rows, uint32_t weight, uint32_t length,
                               const Workspace *workspace)
{
    if (length < 2)
        return;
    uint32_t *row = rows->cells + rows->n_cells;
    row[0] = weight;
    workspace->kernels->sort_values(workspace->row, length, row + 1);
    row[length + 1] = ROW_END;
    rows->n_cells += (size_t)length + 2;
}

/*
 * Adds `weight` to prefix_counts[j] for each j below `length` such that `columns` starts with 0, 1,
 * ..., j.
 */
static inline void rows_add_prefix_counts(const uint32_t *columns, uint32_t weight, uint32_t length,
                                          uint32_t *prefix_counts)
{
    for (uint32_t j = 0; j < length && columns[j] == j; j++)
        prefix_counts[j] += weight;
}
