/* common/formats/html_writer.h: writes a result as a self-contained HTML report. */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/query/query_result.h"

/*
 * Writes the ranked `result` to `sink` as one HTML document without scripts or external resources.
 * If `result` is large, the document lists only its first patterns, and states the total number.
 */
bool html_writer_write(const QueryResult *result, ByteSink sink, GError **error);
