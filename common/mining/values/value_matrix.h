/*
 * common/mining/values/value_matrix.h: the dense representation of a ValueProjection.
 *
 * Values are stored by column, so that each loop runs over rows without a data-dependent branch.
 * On failure, a function records the error in the arena's budget, which cancels the job.
 */
#pragma once

#include "common/base/arena.h"
#include "common/mining/values/column_totals.h"

constexpr uint32_t VALUE_MATRIX_MAX_COLUMNS = 64;

/* Each array of rows is padded with zeros to `row_capacity` elements. */
typedef struct {
    uint64_t *masks; /* The bit set of the columns that each row contains. */
    int64_t *counts, *prefix_values;
    int64_t *values;      /* One array for each column, with zero where a row lacks the column. */
    uint8_t *bit_indexes; /* The bit of each column in `masks`. */
    uint32_t row_count, row_capacity, column_count;
} ValueMatrix;

static inline int64_t *value_matrix_get_column(const ValueMatrix *matrix, uint32_t column)
{
    return matrix->values + (size_t)column * matrix->row_capacity;
}

/* Creates a zeroed matrix in `arena`, whose `bit_indexes` the caller sets. */
ValueMatrix *value_matrix_new(uint32_t row_count, uint32_t column_count, Arena *arena);

/*
 * Stores in `rows`, which has `matrix->row_count` elements, the indexes of the rows that contain
 * `column` (all rows for VALUE_NO_COLUMN) and one of `candidates`. Returns their number.
 */
uint32_t value_matrix_select_rows(const ValueMatrix *matrix, uint32_t column, ColumnList candidates,
                                  uint32_t *rows);

/*
 * Implements value_projection_create_child(). `scratch` has at least
 * VALUE_MATRIX_SCRATCH_PER_ROW * (`parent->row_count` + 1) elements.
 */
ValueMatrix *value_matrix_create_child(const ValueMatrix *parent, uint32_t column,
                                       ColumnList retained_columns, uint32_t *scratch,
                                       Arena *arena);

constexpr size_t VALUE_MATRIX_SCRATCH_PER_ROW = 6;

/* Stores the sums of each column in `totals`, for itemsets of unlimited size. */
bool value_matrix_compute_totals(const ValueMatrix *matrix, ColumnTotals *totals, Arena *arena);
