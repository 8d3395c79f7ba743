/* common/query/result_codec.h: binary serialization of a result, including its query. */
#pragma once

#include "common/query/query_result.h"

/*
 * Appends the serialized `result` to `out`. An unranked result is accepted, and is far smaller than
 * a ranked one.
 */
bool result_pack(const QueryResult *result, Buffer *out, GError **error);

/*
 * Deserializes and validates a result. Fails with ERROR_PROTOCOL. The result does not reference
 * `bytes`.
 */
[[nodiscard]] QueryResult *result_unpack(const void *bytes, size_t size, Budget *budget,
                                         GError **error);

/*
 * Like result_unpack(), but may move the contents of `packed_result` into the result, which saves a
 * copy of an itemset tree. The caller must still clear `packed_result`.
 */
[[nodiscard]] QueryResult *result_unpack_buffer(Buffer *packed_result, GError **error);
