/* common/sources/xlsx_sheet.h: streams the rows of a worksheet. */
#pragma once

#include "common/sources/row_source.h"
#include "common/sources/xlsx_package.h"

typedef struct {
    const XlsxPackage *workbook;
    const TextFile *part; /* The XML of the worksheet. */
    Buffer merges;        /* The result of xlsx_ranges_read_merges(). */
    /* The following fields describe the rows that the latest scan has read. */
    bool has_value;
    uint64_t error_cell_count; /* The number of error values, such as #N/A, in used columns. */
} XlsxSheet;

/*
 * Passes the rows of the XlsxSheet `context` to `scan`. The value of a merged range is repeated in
 * each row of its first column. If `scan` is nullptr, stops at the first row with a value.
 */
[[nodiscard]] bool xlsx_sheet_scan_rows(void *context, RowScan *scan, GError **error);
