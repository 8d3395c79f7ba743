/* common/mining/itemsets/itemset_payload.h: a result's itemsets, as a tree or as a list. */
#pragma once

#include "common/query/query_result.h"

extern const PayloadType itemset_payload;

/* Appends the items and the count of `set` to `out`. */
void itemset_payload_write_itemset(Itemset set, Buffer *out);

/* Reads one itemset and its count, and appends it to the itemset list of `result`. */
void itemset_payload_read_itemset(QueryResult *result, ByteReader *in);
