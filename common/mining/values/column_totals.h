/* common/mining/values/column_totals.h: the columns of a projection, and their sums. */
#pragma once

#include <stdint.h>

constexpr uint32_t VALUE_NO_COLUMN = UINT32_MAX;

/* An ascending list of columns. */
typedef struct {
    uint32_t *columns;
    uint32_t length;
} ColumnList;

/* The sums for the itemset that consists of the prefix and one column. */
typedef struct {
    int64_t count, value;
    /* An upper bound on the value of each extension of the prefix that contains the column. */
    int64_t local_bound;
    /* An upper bound on the value of each extension of the itemset with later columns. */
    int64_t subtree_bound;
} ColumnTotals;

enum { SUMS_PER_COLUMN = sizeof(ColumnTotals) / sizeof(int64_t) };
