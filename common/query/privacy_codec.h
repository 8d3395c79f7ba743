/* common/query/privacy_codec.h: serializes the fields of a differentially private result. */
#pragma once

#include "common/query/query_result.h"

/* Appends `result->privacy` and `result->standard_errors` to `out`. */
void privacy_codec_pack(const QueryResult *result, Buffer *out);

/*
 * Reads the output of privacy_codec_pack() into `result`, whose patterns must have been read. Sets
 * the error flag of `in` on malformed input.
 */
void privacy_codec_unpack(QueryResult *result, ByteReader *in);
