/* common/text/csv_sample.h: a sample of the first rows of a CSV file, and delimiter detection. */
#pragma once

#include "common/text/csv_records.h"
#include "common/text/row_list.h"

enum { CSV_SAMPLE_ROWS = SAMPLE_MAX_ROWS, CSV_SAMPLE_MAX_TITLE_ROWS = MAX_TITLE_ROWS };

typedef struct {
    char delimiter;
    size_t n_rows;
    Row rows[CSV_SAMPLE_ROWS]; /* The sampled rows, with trimmed cells. */
    /* The file offset of each row, followed by that of the unsampled remainder. */
    uint64_t row_offsets[CSV_SAMPLE_ROWS + 1];
} CsvSample;

/*
 * Samples `file`. If `delimiter` is zero, detects it among comma, semicolon, tab and vertical bar,
 * and fails if that is ambiguous. The optional `item_separator`, which separates values within
 * cells, is chosen as the delimiter only if no other candidate is valid.
 */
[[nodiscard]] CsvSample *csv_sample_new(const TextFile *file, char delimiter,
                                        const char *item_separator, Budget *budget, GError **error);
void csv_sample_free(CsvSample *sample);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvSample, csv_sample_free)

/*
 * Returns the index of the first row after any comment and title rows, assuming that the file is a
 * table.
 */
size_t csv_sample_find_table_start(const CsvSample *sample);

/* Appends the first rows to the message of `error`, and returns false. */
bool csv_sample_append_to_error(const CsvSample *sample, GError **error);

/* Passes the rows of `file` to `sink`, from the sample's row `first_row` to the end of the file. */
bool csv_sample_scan_from(const CsvSample *sample, size_t first_row, const TextFile *file,
                          const RowSink *sink, Budget *budget, GError **error);
