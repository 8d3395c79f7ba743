/*
 * common/mining/sequences/sequence_rules.h: sequential rules, and next-item recommendations.
 *
 * A rule predicts one item from a sequence of earlier events. Its count is that of the pattern that
 * consists of both sides. Confidence divides that count by the antecedent's count, and lift divides
 * the confidence by the item's support. Gap and span limits apply to all counts.
 */
#pragma once

#include "common/protocol/round.h"
#include "common/query/query_result.h"

/*
 * Stores the rules of `result->query` in `result`, ranked and limited to the first `max_rule_count`
 * unless that is zero. If the query has a history, retains only the best rule for each item among
 * those whose antecedent occurs in the history.
 */
bool sequence_rules_execute(QueryResult *result, SiteGroup *group, uint32_t max_rule_count,
                            GError **error);
