/* common/formats/xlsx_writer.h: writes a result as an Excel workbook. */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/query/query_result.h"

/*
 * Fails with ERROR_RESULT_LIMIT if `result`, which need not be ranked, has more patterns than a
 * worksheet has rows.
 */
bool xlsx_writer_check_row_count(const QueryResult *result, GError **error);

/*
 * Writes the ranked `result` to `sink` as a workbook with a pattern sheet and a metadata sheet.
 * Fails with ERROR_RESULT_LIMIT, before writing to `sink`, if a worksheet limit is exceeded.
 */
bool xlsx_writer_write(const QueryResult *result, ByteSink sink, GError **error);
