/* common/sources/table_input.h: the sample and the rows of a table in any format. */
#pragma once

#include "common/sources/table_part.h"
#include "common/sources/table_sample.h"

typedef struct TableInput TableInput;
struct TableInput {
    TableSample *sample;
    TableLayout default_layout; /* The layout to use if the options specify none. Optional. */
    char delimiter; /* The character at which the rows were split into cells, or zero. */
    /* Optional. The text of the table, and the offset in `file` of each sampled row. */
    const TextFile *file;
    const uint64_t *row_offsets;
    /* Returns the number of parts into which the rows from the index `first_row` on are split. */
    unsigned (*count_parts)(const TableInput *input, size_t first_row);
    /* Adds the rows of `part`, starting at the row `part->job->first_row`. Thread-safe. */
    bool (*scan_part)(const TableInput *input, TablePart *part, GError **error);
};
