/*
 * common/formats/csv_writer.h: writes a result as CSV, escaped against spreadsheet formula
 * injection.
 */
#pragma once

#include "common/formats/row_encoder.h"

/* The RowEncoderFactory of CSV. */
[[nodiscard]] RowEncoder *csv_encoder_new(const QueryResult *result, bool is_streamed,
                                          ByteSink sink);

/* Writes `result`, which must be ranked or an itemset tree, to `sink` as CSV. */
bool csv_writer_write(const QueryResult *result, ByteSink sink, GError **error);
