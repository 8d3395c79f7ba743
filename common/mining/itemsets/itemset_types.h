/* common/mining/itemsets/itemset_types.h: the pattern types whose patterns are itemsets. */
#pragma once

#include "common/formats/columns.h"
#include "common/protocol/execution_context.h"

/* The methods of pattern_type_itemsets, which other types reuse. */
bool itemset_type_check_query(const Query *query, GError **error);
bool itemset_type_execute(QueryResult *result, const ExecutionContext *context, GError **error);
void itemset_type_add_columns(const QueryResult *result, GArray *columns);
void itemset_type_load_record(const QueryResult *result, size_t index, PatternRecord *record);
