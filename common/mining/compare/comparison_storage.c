#include "common/mining/compare/comparison_storage.h"

#include <math.h>

bool comparison_storage_add_pattern(QueryResult *result, const ComparedPattern *pattern)
{
    ComparisonStorage *storage = comparison_storage_get(result);
    if (!budget_grow(result->budget, &storage->patterns, &storage->capacity, storage->length + 1,
                     sizeof *pattern))
        return false;
    storage->patterns[storage->length++] = *pattern;
    return true;
}

Rule comparison_storage_get_items(const QueryResult *result, const ComparedPattern *pattern)
{
    const Itemset *itemsets = comparison_storage_get(result)->itemsets->sets;
    return (Rule){.antecedent = itemsets[pattern->antecedent_index],
                  .consequent = comparison_is_rule_query(result->query)
                                    ? itemsets[pattern->consequent_index]
                                    : (Itemset){}};
}

double comparison_storage_get_adjusted_log_p(const QueryResult *result,
                                             const ComparedPattern *pattern)
{
    Rule rule = comparison_storage_get_items(result, pattern);
    return pattern->log_p + correction_get_log_factor(&comparison_storage_get(result)->correction,
                                                      rule.antecedent.size + rule.consequent.size);
}

void comparison_storage_compute_fields(const QueryResult *result, size_t index,
                                       double values[N_COMPARISON_FIELDS])
{
    const ComparedPattern *pattern = &comparison_storage_get(result)->patterns[index];
    Proportion group = pattern->samples[COMPARISON_GROUP];
    Proportion baseline = pattern->samples[COMPARISON_BASELINE];
    Interval change_interval = proportion_compute_difference_interval(group, baseline);
    values[COMPARISON_FIELD_COUNT] = group.success_count;
    values[COMPARISON_FIELD_DENOMINATOR] = group.trial_count;
    values[COMPARISON_FIELD_RATIO] = proportion_get_ratio(group);
    values[COMPARISON_FIELD_BASELINE_COUNT] = baseline.success_count;
    values[COMPARISON_FIELD_BASELINE_DENOMINATOR] = baseline.trial_count;
    values[COMPARISON_FIELD_BASELINE_RATIO] = proportion_get_ratio(baseline);
    values[COMPARISON_FIELD_CHANGE] =
        values[COMPARISON_FIELD_RATIO] - values[COMPARISON_FIELD_BASELINE_RATIO];
    values[COMPARISON_FIELD_CHANGE_LOW] = change_interval.low;
    values[COMPARISON_FIELD_CHANGE_HIGH] = change_interval.high;
    values[COMPARISON_FIELD_P_VALUE] = exp(pattern->log_p);
    values[COMPARISON_FIELD_ADJUSTED_P] =
        exp(fmin(0, comparison_storage_get_adjusted_log_p(result, pattern)));
}

const char *comparison_get_field_name(const Query *query, ComparisonField field)
{
    static const struct {
        const char *itemset_name;
        const char *rule_name; /* The name for rules, or nullptr if it equals `itemset_name`. */
    } field_names[N_COMPARISON_FIELDS] = {
        [COMPARISON_FIELD_COUNT] = {"count"},
        [COMPARISON_FIELD_DENOMINATOR] = {"baskets", "antecedent_count"},
        [COMPARISON_FIELD_RATIO] = {"support", "confidence"},
        [COMPARISON_FIELD_BASELINE_COUNT] = {"baseline_count"},
        [COMPARISON_FIELD_BASELINE_DENOMINATOR] = {"baseline_baskets", "baseline_antecedent_count"},
        [COMPARISON_FIELD_BASELINE_RATIO] = {"baseline_support", "baseline_confidence"},
        [COMPARISON_FIELD_CHANGE] = {"change"},
        [COMPARISON_FIELD_CHANGE_LOW] = {"change_low"},
        [COMPARISON_FIELD_CHANGE_HIGH] = {"change_high"},
        [COMPARISON_FIELD_P_VALUE] = {"p_value"},
        [COMPARISON_FIELD_ADJUSTED_P] = {"adjusted_p"},
    };
    return comparison_is_rule_query(query) && field_names[field].rule_name != nullptr
               ? field_names[field].rule_name
               : field_names[field].itemset_name;
}
