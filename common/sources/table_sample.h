/* common/sources/table_sample.h: the first rows of a table in any format, for inference. */
#pragma once

#include "common/text/row_list.h"

typedef struct {
    Budget *budget;
    Row rows[SAMPLE_MAX_ROWS]; /* The non-empty rows, with trimmed cells. */
    size_t n_rows, n_bytes;
    bool has_names; /* True if the format defines the column names, which are then `rows[0]`. */
    bool is_space_separated; /* True for a FIMI file, whose lines are baskets by default. */
    bool is_complete;        /* True if the table has no further rows. */
} TableSample;

[[nodiscard]] TableSample *table_sample_new(Budget *budget);
void table_sample_free(TableSample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableSample, table_sample_free)

bool table_sample_is_full(const TableSample *sample);

/* Appends a copy of `row`. `sample` must have fewer than SAMPLE_MAX_ROWS rows. */
[[nodiscard]] bool table_sample_add_row(TableSample *sample, Row row, GError **error);
