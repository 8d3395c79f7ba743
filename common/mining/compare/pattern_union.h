/*
 * common/mining/compare/pattern_union.h: merges the patterns that were mined on each side of a
 * comparison, and counts each pattern on the side that did not report it.
 */
#pragma once

#include "common/query/miner.h"

/*
 * Sets the items and patterns of the comparison `result` to the union of `side_results`, with exact
 * counts from `side_miners`. Both arrays are indexed by ComparisonSide, and the side results must
 * list their itemsets or rules. The p-values are left unset. On failure, records the error in
 * `result->budget`.
 */
[[nodiscard]] bool pattern_union_build(QueryResult *result, QueryResult *const *side_results,
                                       Miner *const *side_miners);
