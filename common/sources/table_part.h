/*
 * common/sources/table_part.h: receives the rows that one thread reads from a table, and skips
 * comments, repeated headers and total rows.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/sources/table_importer.h"

typedef void (*RowInspector)(void *context, Row row);

/* The state that all parts of a table share. */
typedef struct {
    const TablePlan *plan;
    ReadContext *read_context;
    size_t first_row; /* The number of non-empty rows that precede the data. */
    Row header;       /* The header row, which has no cells if the table has no header. */
    /* The column from which cells are joined by `delimiter` into one list, or NO_COLUMN. */
    size_t split_list_column;
    char delimiter;
    bool has_defined_names; /* True if the format defines the column names. */
    /* True if a row that consists of the column names is data instead of a repeated header. */
    bool is_header_valid_data;
    bool skips_comments;
    /* Optional. Receives each data row in place of the importer. */
    RowInspector inspect_row;
    void *inspector_context;
    /* Indexed by byte. True if a header, a comment or a total row can start with the byte. */
    bool is_keyword_first_byte[UINT8_MAX + 1];
} TableJob;

/* Fills `job->is_keyword_first_byte` from `job->plan` and `job->header`. */
void table_job_mark_special_bytes(TableJob *job);

/* Makes `job`, which must have the baskets layout, pass its data rows to `inspect_row`. */
void table_job_set_row_inspector(TableJob *job, RowInspector inspect_row, void *context);

typedef struct {
    const TableJob *job;
    unsigned index, n_parts;
    TableImporter *importer;
    uint64_t n_rows;
    uint64_t n_empty_rows; /* The number of rows with only empty cells. The scanner sets it. */
    /* A copy of the latest row if that row is a total, provided that no other row follows. */
    Row deferred_row;
    Buffer joined_row;
} TablePart;

void table_part_clear(TablePart *part);

/* A RowHandler that adds the non-empty `row` to the TablePart `context`. */
bool table_part_add_row(void *context, Row row, GError **error);

/* Adds the non-empty `row`, whose cells are the text of `typed_cells`. */
bool table_part_add_typed_row(TablePart *part, Row row, const TypedCell *typed_cells,
                              GError **error);

/* Completes the `n_parts` `parts` of a table after all rows have been added. */
bool table_parts_finish(TablePart *parts, unsigned n_parts, GError **error);
