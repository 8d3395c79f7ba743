/*
 * common/mining/rules/rule_cutoff.h: the rank that a rule must reach to enter the result of a top-K
 * or recommendation query, and optimistic bounds for rules whose counts are partly unknown.
 */
#pragma once

#include "common/query/query.h"
#include "common/query/rule_list.h"

/* The sort keys of a rule that precede its item text. A `size` of zero denotes no rule. */
typedef struct {
    uint64_t measure_key;
    uint32_t joint_count, antecedent_count, consequent_count, size;
} RuleRank;

typedef struct {
    const Query *query;
    RuleRank last_rank; /* The rank of the K-th best rule found so far. */
    /* The rank of each item's best rule in a recommendation query; otherwise nullptr. */
    RuleRank *item_ranks;
    uint32_t n_items;
    /* The logarithm of the sort measure of `last_rank` if it is a p-value; otherwise zero. */
    double max_log_p;
} RuleCutoff;

/*
 * A set of rules with the same joint count and at least `min_size` items. `min_counts` holds the
 * lower bounds on the counts of the antecedent and the consequent, and on the correction.
 */
typedef struct {
    RuleCounts min_counts;
    uint32_t max_antecedent_count, max_consequent_count;
    uint32_t min_size;
    uint32_t consequent_item; /* The recommended item. Only a recommendation query reads it. */
} RuleBounds;

/* Returns whether `query` retains only its highest-ranked rules. */
static inline bool rule_cutoff_applies(const Query *query)
{
    return query->top > 0 || query->type->is_recommendation;
}

/*
 * Initializes `cutoff` as a copy of `source`, whose `item_ranks` may be nullptr. Returns false if
 * `budget` is exhausted. Call rule_cutoff_clear() in either case.
 */
bool rule_cutoff_copy(RuleCutoff *cutoff, const RuleCutoff *source, Budget *budget);
void rule_cutoff_clear(RuleCutoff *cutoff);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RuleCutoff, rule_cutoff_clear)

/* Tightens `cutoff` with `ranked_rules`, whose sides are elements of `side_itemsets`. */
void rule_cutoff_update(RuleCutoff *cutoff, const RuleList *ranked_rules,
                        const ItemsetList *side_itemsets, uint32_t n_baskets);

/*
 * Returns whether a rule with `counts` and `size` items ranks no lower than `cutoff`. Item text is
 * not compared, so ties are admitted.
 */
bool rule_cutoff_admits_rule(const RuleCutoff *cutoff, const RuleCounts *counts, uint32_t size,
                             uint32_t consequent_item);

/* Returns false only if every rule within `bounds` fails `cutoff` or a filter of the query. */
bool rule_cutoff_admits_bounds(const RuleCutoff *cutoff, const RuleBounds *bounds);
