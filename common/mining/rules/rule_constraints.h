/* common/mining/rules/rule_constraints.h: the rules that the options of a query allow. */
#pragma once

#include "common/query/itemset_list.h"
#include "common/query/query.h"
#include "common/query/rule_space.h"

/*
 * The sides of a rule. Used both for an item's current side and as a mask of its forbidden sides.
 */
enum { SIDE_ANTECEDENT = 1, SIDE_CONSEQUENT = 2, SIDE_NONE = 0 };

/*
 * These functions return the size ranges that `query` allows for the antecedent and the consequent.
 */
SizeRange rules_get_antecedent_sizes(const Query *query);
SizeRange rules_get_consequent_sizes(const Query *query);

/* Returns the part of `sizes` that the antecedent and consequent sizes of `query` allow. */
SizeRange rules_restrict_sizes(const Query *query, SizeRange sizes);

/*
 * Sets `rule_space` to the rules that `query` could form from the one-item sets in `singletons`,
 * whose ids refer to `items`. `rule_sizes` limits the total item count of a rule. On failure,
 * records the error in `budget`, which cancels the job.
 */
[[nodiscard]] bool rules_describe_space(const Query *query, const ItemsetList *singletons,
                                        const Dictionary *items, SizeRange rule_sizes,
                                        Budget *budget, RuleSpace *rule_space);

/*
 * Returns whether `query` allows each entry of `items` as a one-item consequent, or nullptr if
 * `budget` is exhausted. Free the array with budget_free().
 */
[[nodiscard]] bool *rules_flag_single_consequents(const Query *query, const Dictionary *items,
                                                  Budget *budget);

/* Adds to each element of `excluded_sides` the sides on which `query` forbids that entry of
 * `items`. */
void rules_set_excluded_sides(uint8_t *excluded_sides, const Dictionary *items, const Query *query);

/*
 * Returns whether `counts` meet the minimum confidence, the minimum lift and the filters of
 * `query`.
 */
bool rules_meets_thresholds(const Query *query, const RuleCounts *counts);
