/* tests/unit/sequence_oracle.h: a brute-force miner of sequential patterns. */
#pragma once

#include "common/query/query.h"

enum { ORACLE_MAX_EVENTS = 8, ORACLE_MAX_ITEMS = 64 };

/* A sequence or a pattern. Bit i of an event is the item whose name is i in two digits. */
typedef struct {
    uint64_t events[ORACLE_MAX_EVENTS];
    uint32_t times_s[ORACLE_MAX_EVENTS];
    uint32_t length;
    uint32_t count; /* The support count of a pattern. */
} OracleSequence;

/*
 * Returns the patterns of `query`, which must have a minimum count, in `sequences`. Both arrays
 * have OracleSequence elements. Query.top is ignored.
 */
[[nodiscard]] GArray *sequence_oracle_mine(const GArray *sequences, const Query *query);

/* Returns the number of items of `pattern`. */
uint32_t sequence_oracle_get_size(const OracleSequence *pattern);
