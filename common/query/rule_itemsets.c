#include "common/query/rule_itemsets.h"

#include "common/base/sort.h"

ItemsetList *rule_itemsets_list(const QueryResult *result)
{
    g_autoptr(ItemsetList) rule_itemsets = itemset_list_new(result->budget);
    budget_auto uint32_t *items =
        budget_alloc(result->budget, dictionary_get_size(result->items), sizeof *items);
    for (size_t i = 0; i < query_result_get_size(result) && !budget_is_stopped(result->budget);
         i++) {
        Rule rule = query_result_get_rule(result, i);
        uint32_t size = rule.antecedent.size + rule.consequent.size;
        memcpy(mempcpy(items, rule.antecedent.items, rule.antecedent.size * sizeof *items),
               rule.consequent.items, rule.consequent.size * sizeof *items);
        sort_with_insertion_sort(items, size);
        itemset_list_add(rule_itemsets, items, size, rule.counts.joint_count);
    }
    return g_steal_pointer(&rule_itemsets);
}
