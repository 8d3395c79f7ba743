/* common/formats/xlsx_workbook.h: builds an Excel workbook cell by cell. */
#pragma once

#include "common/formats/byte_sink.h"

/* The limits of a worksheet. The text of a cell is measured in UTF-16 code units. */
enum { XLSX_MAX_ROWS = 1 << 20, XLSX_MAX_COLUMNS = 1 << 14, XLSX_MAX_TEXT_LENGTH = 32767 };

typedef struct XlsxWorkbook XlsxWorkbook;

/*
 * Creates a workbook with the nullptr-terminated `sheet_names`, which must not contain XML markup
 * characters. The caller must then fill every sheet, in order. The functions that add to the
 * workbook record a failure in `budget`, which cancels the job.
 */
[[nodiscard]] XlsxWorkbook *xlsx_workbook_new(const char *const *sheet_names, Budget *budget);
void xlsx_workbook_free(XlsxWorkbook *workbook);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XlsxWorkbook, xlsx_workbook_free)

/*
 * Starts the next sheet, whose first row stays visible when the sheet is scrolled. `row_count`
 * includes that row, and is zero if it is unknown.
 */
void xlsx_workbook_begin_sheet(XlsxWorkbook *workbook, uint32_t row_count);
void xlsx_workbook_end_sheet(XlsxWorkbook *workbook);

/* Appends a bold cell to the first row, and sets its column to `width` characters. */
void xlsx_workbook_add_heading(XlsxWorkbook *workbook, const char *text, size_t width);

/* Appends a string cell, which no program evaluates as a formula or converts to a number. */
void xlsx_workbook_add_text(XlsxWorkbook *workbook, const char *text);

/* Appends a numeric cell. NAN leaves the cell empty, and infinity is written as the text "inf". */
void xlsx_workbook_add_number(XlsxWorkbook *workbook, double value);

/* Makes the next cell the first cell of a new row. */
void xlsx_workbook_end_row(XlsxWorkbook *workbook);

/* Writes the workbook to `sink`, after which the workbook may only be freed. */
bool xlsx_workbook_write(XlsxWorkbook *workbook, ByteSink sink, GError **error);
