/* common/knowledge/rule_index.h: computes recommendations from previously mined rules. */
#pragma once

#include "common/query/itemset_storage.h"
#include "common/query/query_result.h"
#include "common/query/rule_list.h"

typedef struct RuleIndex RuleIndex;

/*
 * Builds an index of the rules in `result`, which must contain rules. Takes ownership of `result`,
 * even on failure, and allocates from its budget.
 */
[[nodiscard]] RuleIndex *rule_index_new(QueryResult *result, GError **error);
void rule_index_free(RuleIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuleIndex, rule_index_free)

/*
 * A ranked recommendation result that borrows memory from the rule index and the query. Release the
 * view with recommendation_view_clear(); do not pass `result` to query_result_free().
 */
typedef struct {
    QueryResult result;
    ItemsetStorage storage;
    RuleList rules;
    /* A case-folded copy of the query, if the items of the rules are case-folded. */
    Query *folded_query;
} RecommendationView;

/*
 * Executes the validated recommendation `query` against the indexed rules with a single-item
 * consequent, in the order of query_result_rank(). Thread-safe. `view` must be zero-initialized,
 * and the caller must clear it.
 */
bool rule_index_recommend(const RuleIndex *index, const Query *query, Budget *budget,
                          RecommendationView *view, GError **error);
void recommendation_view_clear(RecommendationView *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecommendationView, recommendation_view_clear)

/*
 * Executes `query` like rule_index_recommend(), but returns a result that the caller owns, with a
 * note that names `version_name` as the source of the rules.
 */
QueryResult *rule_index_build_result(const RuleIndex *index, const Query *query,
                                     const char *version_name, Budget *budget, GError **error);
