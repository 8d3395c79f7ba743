/*
 * common/sources/row_source.h: reads a table of typed cells with the same inference, layouts,
 * filters, site columns and threads as a CSV file.
 */
#pragma once

#include "common/sources/read_context.h"
#include "common/sources/table_plan.h"
#include "common/text/typed_cell.h"

/* Consecutive rows of equal width. All pointers are borrowed until row_scan_add_batch() returns. */
typedef struct {
    const TypedCell *cells; /* `n_rows` times `n_columns` cells, in row-major order. */
    size_t n_rows, n_columns;
    uint64_t first_row_number; /* The 1-based number of the first row, for error messages. */
    /* Identifies the dictionaries of the cells. A new value invalidates all dictionary codes. */
    uint64_t dictionary_id;
} RowBatch;

/* One pass over one part of a table. */
typedef struct {
    unsigned part_index, n_parts; /* The parts are consecutive ranges of rows. */
    /*
     * Has one flag for each of the source's `names`, or is nullptr if all columns are used. The
     * cells of an unused column are never accessed, so the source may leave them uninitialized.
     */
    const bool *used_columns;
    bool is_done; /* Set by row_scan_add_batch() if the source should return true immediately. */
    Budget *budget;
} RowScan;

/*
 * Returns whether the values of `column` affect the result, also for a source without `names`.
 * Returns false while the sample is taken.
 */
[[nodiscard]] bool row_scan_is_column_used(const RowScan *scan, size_t column);

/*
 * Returns the plan that assigns a role to each column. Returns nullptr while the sample is taken,
 * and for a table of edges.
 */
const TablePlan *row_scan_get_plan(const RowScan *scan);

/*
 * Consumes `batch`. Fails for an invalid row, with the file name and row number in the message, and
 * if the read has been cancelled.
 */
[[nodiscard]] bool row_scan_add_batch(RowScan *scan, const RowBatch *batch, GError **error);

typedef struct {
    /*
     * The column names, if the format defines them. Otherwise `names` has no cells, batches may
     * differ in width, and any title and header rows are inferred and must be in part 0.
     */
    Row names;
    /* Optional. The layout to use if the options specify none, instead of an inferred layout. */
    TableLayout default_layout;
    /* The number of parts that can be scanned concurrently. Zero is equivalent to one. */
    unsigned max_parts;
    const char *row_noun; /* The name of a row in error messages, or nullptr for "row". */
    /*
     * Passes the rows of the part `scan->part_index` to row_scan_add_batch(). It is called once as
     * the only part to take a sample, then concurrently for all parts, and possibly again.
     */
    bool (*scan_rows)(void *context, RowScan *scan, GError **error);
    void *context;
} RowSource;

/* Reads the baskets or graph edges of `source`, and returns the result for source_read(). */
GPtrArray *row_source_read(const RowSource *source, ReadContext *read_context, GError **error);

/*
 * Passes the `names` of `source`, and then the text of every row, to `sink`. `name` identifies the
 * source in error messages.
 */
bool row_source_scan_text(const RowSource *source, const char *name, const RowSink *sink,
                          Budget *budget, GError **error);
