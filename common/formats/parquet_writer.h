/* common/formats/parquet_writer.h: writes a result as an Apache Parquet file. */
#pragma once

#include "common/formats/row_encoder.h"

/* The RowEncoderFactory of Parquet. Each batch becomes one row group. `sink` is never seeked. */
[[nodiscard]] RowEncoder *parquet_encoder_new(const QueryResult *result, bool is_streamed,
                                              ByteSink sink);
