/* common/mining/rules/rules.h: derives association rules from itemsets. */
#pragma once

#include "common/mining/rules/rule_constraints.h"
#include "common/mining/rules/rule_source.h"
#include "common/query/rule_list.h"

/*
 * Returns the rules of `query` whose antecedent and consequent together form an itemset
 * of `source->list`. If `stream` is not nullptr, the rules are written to `stream` instead. Returns
 * nullptr if the budget is exhausted or the job is cancelled. If rule_cutoff_applies() is true,
 * only the highest-ranked rules are returned, in rank order; otherwise the order is unspecified.
 */
RuleList *rules_derive(const RuleSource *source, const Query *query, TreeSink *stream,
                       uint64_t *n_rules);

/*
 * Ranks the rules of `partial_result` with `correction`, discards those that cannot be in the
 * query's result, and tightens `cutoff`.
 */
void rules_retain_top(QueryResult *partial_result, const Correction *correction,
                      RuleCutoff *cutoff);
