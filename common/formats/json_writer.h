/* common/formats/json_writer.h: writes a result as one JSON object, with one pattern per line. */
#pragma once

#include "common/formats/row_encoder.h"

/* The RowEncoderFactory of JSON. If `is_streamed` is set, the patterns precede the metadata. */
[[nodiscard]] RowEncoder *json_encoder_new(const QueryResult *result, bool is_streamed,
                                           ByteSink sink);

/* Writes `result`, which must be ranked or an itemset tree, to `sink` as JSON. */
bool json_writer_write(const QueryResult *result, ByteSink sink, GError **error);

/*
 * Returns a JSON object with the query line and the metadata of `result`, but no patterns or
 * labels. Free the string with g_free().
 */
[[nodiscard]] char *json_writer_format_metadata(const QueryResult *result);
