/* common/mining/rules/top_rules.h: finds the highest-ranked rules without listing all itemsets. */
#pragma once

#include "common/mining/rules/rules.h"

/*
 * Stores in `result` the ranked rules of its query, for which rule_cutoff_applies() must be true.
 * The rules are derived from the itemsets of `tree` whose size is within `rule_sizes`.
 * `source->list` is ignored. On failure, records the error in the result's budget.
 */
bool top_rules_find(QueryResult *result, const Tree *tree, SizeRange rule_sizes,
                    const RuleSource *source);
