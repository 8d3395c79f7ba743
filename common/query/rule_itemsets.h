/* common/query/rule_itemsets.h: the itemsets from which the rules of a result were derived. */
#pragma once

#include "common/query/itemset_storage.h"

/*
 * Returns, for each rule of `result`, the union of its antecedent and consequent with the rule's
 * count. The list is incomplete if the result's budget is exhausted.
 */
[[nodiscard]] ItemsetList *rule_itemsets_list(const QueryResult *result);
