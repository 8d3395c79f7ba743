/* common/sources/row_items.h: extracts the items of one row, in each of the layouts. */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/sources/table_plan.h"

/* Per-thread state for extracting items. */
typedef struct {
    const TablePlan *plan;
    const char *separator; /* The separator of items within a cell, or nullptr. */
    ValueFormat value_format;
    Buffer scratch;
    uint64_t n_negative_cells; /* Number of one-hot cells with a negative value. */
    uint64_t n_missing_cells;  /* Number of cells that contained a marker of a missing value. */
    double *column_sums;       /* For a one-hot table, the sum of each of `plan->items`. */
    Buffer list_element;
    /* The value of the current row, if the plan has value columns. */
    Decimal row_value;
    bool is_row_value_used; /* Whether an item of the current row has received `row_value`. */
} RowItems;

/* Adds the items of `row` to the open basket of `builder`. */
bool row_items_add(RowItems *items, Row row, SegmentBuilder *builder, GError **error);

/*
 * Fails if an attribute column has a different value in nearly every basket, unless the
 * "keep-column" or "bins" option names that column.
 */
bool row_items_check_attributes(const TablePlan *plan, const Snapshot *snapshot, GError **error);

/* Returns whether the cell of `row` in `plan->size_column` is empty or counts the row's items. */
bool row_items_has_expected_size(const TablePlan *plan, Row row);
