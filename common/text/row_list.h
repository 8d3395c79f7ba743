/* common/text/row_list.h: copies of rows, and the comment and title rows that precede a table. */
#pragma once

#include "common/base/budget.h"
#include "common/text/rows.h"

/* A sample of a table ends after SAMPLE_MAX_ROWS rows or SAMPLE_MAX_BYTES bytes. */
enum { SAMPLE_MAX_ROWS = 1000, SAMPLE_MAX_BYTES = 256 << 10, MAX_TITLE_ROWS = 30 };

/*
 * Sets `*copy` to a copy of `row` with trimmed cells. Free `copy->cells` with budget_free(). Fails
 * if `budget` is exhausted.
 */
[[nodiscard]] bool row_copy(Row row, Budget *budget, Row *copy, GError **error);

/* Returns the number of leading `rows` that start with "# ". */
size_t row_list_count_comments(const Row *rows, size_t n_rows);

/* Returns the index of the first of `rows` that is neither a comment nor a single-cell title. */
size_t row_list_find_table_start(const Row *rows, size_t n_rows);

/* Appends the first few `rows` to the message of `error`, and returns false. */
bool row_list_append_to_error(const Row *rows, size_t n_rows, GError **error);
