/* common/query/itemset_storage.h: the payload of a result whose patterns are itemsets or rules. */
#pragma once

#include "common/query/query_result.h"
#include "common/query/rule_list.h"
#include "common/query/tree.h"

typedef struct {
    Tree *tree; /* The itemsets until they are listed or ranked; otherwise nullptr. */
    ItemsetList *itemsets;
    RuleList *rules; /* The rules, which refer to `itemsets`; nullptr until they are derived. */
} ItemsetStorage;

/* Returns the storage of `result`, whose PayloadType must be that of itemsets or rules. */
static inline ItemsetStorage *itemset_storage_get(const QueryResult *result)
{
    return result->payload;
}

Itemset query_result_get_itemset(const QueryResult *result, size_t index);

/* Returns rule `index`. A recommendation is a rule whose consequent is the recommended item. */
Rule query_result_get_rule(const QueryResult *result, size_t index);
