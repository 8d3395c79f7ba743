/* common/sources/total_row.h: recognises the label of a total row. */
#pragma once

#include "common/text/rows.h"

/* The null-terminated list of labels, such as "Total". */
extern const char *const total_row_labels[];

/* Returns whether `row` starts with one of the `total_row_labels`. */
bool total_row_has_label(Row row);

/* Returns whether `row` starts with "All", which pandas writes in the margin of a crosstab. */
bool total_row_has_margin_label(Row row);
