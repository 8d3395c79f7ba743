/* common/mining/sequences/sequence_storage.h: the storage of a result of sequential patterns. */
#pragma once

#include "common/mining/sequences/sequence_list.h"

/* A ranked result has its patterns in `list`, and an unranked one in `encoded_patterns`. */
typedef struct {
    Buffer encoded_patterns; /* The patterns in the format of sequence_codec.h; never rules. */
    uint64_t encoded_pattern_count;
    SequenceList list;
} SequenceStorage;

/* Returns the storage of `result`, whose PayloadType must be sequence_payload. */
static inline SequenceStorage *sequence_storage_get(const QueryResult *result)
{
    return result->payload;
}
