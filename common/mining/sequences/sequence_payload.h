/* common/mining/sequences/sequence_payload.h: the PayloadType of sequential patterns. */
#pragma once

#include "common/mining/sequences/sequence_storage.h"

extern const PayloadType sequence_payload;

/* Moves the encoded patterns of `result` to its list. On failure, cancels the job. */
bool sequence_storage_decode(QueryResult *result);
