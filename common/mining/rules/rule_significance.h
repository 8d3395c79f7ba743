/*
 * common/mining/rules/rule_significance.h: selects the rules that pass the statistical tests of
 * --significance, --max-fdr and --productive. See docs/reference/significance.md.
 */
#pragma once

#include "common/mining/rules/rules.h"

/* Validates --significance and --max-fdr. Fails with ERROR_BAD_REQUEST. */
bool rule_significance_check_query(const Query *query, GError **error);

/* Returns the value of --significance in `query`, or its default of 0.05. */
double rule_significance_get_level(const Query *query);

/*
 * Sets `space` to the rules of `query` with `search->sizes` items, over the items that reach
 * `search->min_count` on `miner` and are not in `search->excluded_items`. An item is included by
 * its own count only, since a joint count would select by the association under test. On failure,
 * records the error in `miner->budget`.
 */
[[nodiscard]] bool rule_significance_describe_space(const Query *query, Miner *miner,
                                                    const SearchSpec *search, RuleSpace *space);

/*
 * Returns the rules of `query` from `source` that pass the query's tests, in unspecified order and
 * regardless of --top. `source->list` and `source->rule_space` must be set. On failure, records the
 * error in the miner's budget and returns nullptr.
 */
[[nodiscard]] RuleList *rule_significance_derive_rules(const RuleSource *source,
                                                       const Query *query);
