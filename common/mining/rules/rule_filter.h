/* common/mining/rules/rule_filter.h: tests a rule's counts against the thresholds of a query. */
#pragma once

#include "common/query/query.h"

static inline bool rule_filter_meets_min_confidence(const Query *query, uint32_t rule_count,
                                                    uint32_t antecedent_count)
{
    return (__int128)rule_count * query->min_confidence.denominator >=
           (__int128)antecedent_count * query->min_confidence.numerator;
}

static inline bool rule_filter_meets_min_lift(const Query *query, const RuleCounts *counts)
{
    return !fraction_is_set(query->min_lift) ||
           measure_compare_bound(MEASURE_LIFT, counts, query->min_lift) >= 0;
}

/* Compares the measure of `condition` with its bound; see measure_compare_bound(). */
static inline int rule_filter_compare_to_bound(const Condition *condition, const RuleCounts *counts)
{
    return fraction_is_set(condition->bound.exact_value)
               ? measure_compare_bound(condition->measure, counts, condition->bound.exact_value)
               : measure_compare_float(condition->measure, counts, condition->bound.value);
}

static inline bool rule_filter_meets_condition(const Condition *condition, const RuleCounts *counts)
{
    int comparison = rule_filter_compare_to_bound(condition, counts);
    return comparison == -1  ? condition->accepts_less
           : comparison == 0 ? condition->accepts_equal
                             : comparison == 1 && condition->accepts_greater;
}

/* Returns whether `counts` meet the minimum lift and all conditions of `query`. */
static inline bool rule_filter_meets_conditions(const Query *query, const RuleCounts *counts)
{
    if (!rule_filter_meets_min_lift(query, counts))
        return false;
    for (guint i = 0; i < query->conditions->len; i++) {
        if (!rule_filter_meets_condition(&g_array_index(query->conditions, Condition, i), counts))
            return false;
    }
    return true;
}
