/* common/mining/rules/rule_ranking.h: ranks the rules of a tree without listing all of them. */
#pragma once

#include "common/mining/rules/rules.h"
#include "common/query/rule_sequence.h"

/* Returns whether the rules of `query` are cheap enough to derive once in every pass. */
bool rule_ranking_applies(const Query *query);

/*
 * Returns the ranked rules of `query`, and stores their number in `n_rules`. Takes ownership of
 * `tree`, which must contain every subset of its itemsets. Borrows `query` and `source->items`. On
 * failure, records the error in the tree's budget, which cancels the job.
 */
[[nodiscard]] RuleSequence *rule_ranking_new(Tree *tree, const RuleSource *source,
                                             const Query *query, uint64_t *n_rules);
