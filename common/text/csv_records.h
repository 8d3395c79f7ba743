/* common/text/csv_records.h: parses the rows in a byte range of CSV text. */
#pragma once

#include "common/text/rows.h"
#include "common/text/text_file.h"

typedef struct {
    const TextFile *file;
    char delimiter;
    uint64_t begin, end; /* The byte range to scan. `begin` must be the start of a row. */
    RowHandler handler;
    void *context;
    Budget *budget;
    /*
     * File offset of the current row, updated before each call of `handler`. The handler may set
     * `is_done` to end the scan early.
     */
    uint64_t row_begin;
    uint64_t n_empty_rows; /* Number of rows that contain only delimiters. */
    bool is_done;
} CsvScan;

/* Passes each non-empty row to the handler. Errors include the file name and the line number. */
bool csv_records_scan(CsvScan *scan, GError **error);
