/* common/sources/row_cleaner.h: empties declared missing values, and fills empty ids down. */
#pragma once

#include "common/base/buffer.h"
#include "common/sources/table_plan.h"

typedef struct RowCleaner RowCleaner;

/* Creates a cleaner, or returns nullptr if `plan`, which must outlive it, changes no cell. */
[[nodiscard]] RowCleaner *row_cleaner_new(const TablePlan *plan, Budget *budget);
void row_cleaner_free(RowCleaner *cleaner);

/*
 * Replaces `*row` with a cleaned row that is valid until the next call, and sets `*n_missing_cells`
 * to the number of declared missing values. Fails if the budget is exhausted.
 */
[[nodiscard]] bool row_cleaner_apply(RowCleaner *cleaner, Row *row, uint64_t *n_missing_cells,
                                     GError **error);
