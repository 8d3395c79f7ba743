#include "common/query/itemset_storage.h"

/*
 * Ranked patterns are scattered in memory and almost always read in order, so they are prefetched.
 */
enum { PREFETCH_DISTANCE = 8 };

Itemset query_result_get_itemset(const QueryResult *result, size_t index)
{
    const ItemsetList *list = itemset_storage_get(result)->itemsets;
    __builtin_prefetch(list->sets[MIN(index + PREFETCH_DISTANCE, list->length - 1)].items);
    return list->sets[index];
}

Rule query_result_get_rule(const QueryResult *result, size_t index)
{
    const RuleEntry *entries = itemset_storage_get(result)->rules->entries;
    const Itemset *sets = itemset_storage_get(result)->itemsets->sets;
    size_t last_index = itemset_storage_get(result)->rules->length - 1;
    __builtin_prefetch(
        &sets[entries[MIN(index + PREFETCH_DISTANCE + PREFETCH_DISTANCE, last_index)].antecedent]);
    __builtin_prefetch(sets[entries[MIN(index + PREFETCH_DISTANCE, last_index)].antecedent].items);
    return rule_list_get(itemset_storage_get(result)->rules, index,
                         itemset_storage_get(result)->itemsets, result->baskets);
}
