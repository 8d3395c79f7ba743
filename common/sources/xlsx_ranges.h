/* common/sources/xlsx_ranges.h: the cell references and merged ranges of a worksheet. */
#pragma once

#include "common/base/buffer.h"
#include "common/text/rows.h"
#include "common/text/text_file.h"

constexpr uint32_t XLSX_MAX_COLUMNS = 16384;

/* The 1-based coordinates of a cell. */
typedef struct {
    uint32_t row, column;
} XlsxPosition;

typedef struct {
    XlsxPosition first, last;
} XlsxRange;

/* Parses a reference such as "B2" or "B2:C9". Returns false if `text` is invalid. */
[[nodiscard]] bool xlsx_ranges_parse_reference(Cell text, XlsxRange *range);

/*
 * Appends to `ranges` an XlsxRange for each merged range of the worksheet `part` that spans several
 * rows, in ascending order of their first cells.
 */
[[nodiscard]] bool xlsx_ranges_read_merges(const TextFile *part, Buffer *ranges, GError **error);
