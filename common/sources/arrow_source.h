/*
 * common/sources/arrow_source.h: reads a table from Arrow record batches, such as those of a
 * Parquet file or a data frame. Structs and lists of structs are flattened; see field_tree.h.
 */
#pragma once

#include "common/sources/arrow_abi.h"
#include "common/sources/row_source.h"

/* One pass over one part of an Arrow table. */
typedef struct {
    const RowScan *row_scan; /* The part to scan, the budget, and whether the scan is done. */
    const bool *used_fields; /* Has one flag for each top-level field of the schema. */
    /* The 1-based number of the next row. A source with several parts must initialize it. */
    uint64_t next_row_number;
    /* Has one flag for each table column: whether its values or list elements are numbers. */
    const bool *numeric_columns;
} ArrowScan;

/*
 * Consumes `row_count` rows from `first_index` on. `columns` has an array for each top-level field
 * of the schema; the entries of unused fields are not accessed. The arrays are borrowed.
 */
[[nodiscard]] bool arrow_scan_add_batch(ArrowScan *scan, struct ArrowArray *const *columns,
                                        int64_t first_index, int64_t row_count, GError **error);

typedef struct {
    const struct ArrowSchema *schema; /* A struct type with one field for each column. */
    unsigned max_parts;
    /*
     * Passes the batches of one part to arrow_scan_add_batch(), until `scan->row_scan->is_done`. It
     * is called repeatedly and concurrently, like RowSource's `scan_rows`.
     */
    bool (*scan_batches)(void *context, ArrowScan *scan, GError **error);
    void *context;
} ArrowSource;

/* Reads the baskets or graph edges of `source`, and returns the result for source_read(). */
[[nodiscard]] GPtrArray *arrow_source_read(const ArrowSource *source, ReadContext *read_context,
                                           GError **error);

/* Passes the flattened column names and rows of `source` to `sink`, as row_source_scan_text() does.
 */
bool arrow_source_scan_text(const ArrowSource *source, const char *name, const RowSink *sink,
                            Budget *budget, GError **error);
