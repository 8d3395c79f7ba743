#include "common/mining/rules/rule_constraints.h"

#include "common/mining/rules/rule_filter.h"
#include "common/query/itemset_filter.h"

SizeRange rules_get_antecedent_sizes(const Query *query)
{
    const ItemConstraints *constraints = &query->antecedent;
    return (SizeRange){MAX(constraints->min_size, 1),
                       constraints->max_size > 0 ? constraints->max_size : INT32_MAX};
}

SizeRange rules_get_consequent_sizes(const Query *query)
{
    const ItemConstraints *constraints = &query->consequent;
    uint32_t min_size =
        MAX(MAX(constraints->min_size, 1), g_strv_length(constraints->required_items));
    return (SizeRange){min_size, constraints->max_size > 0 ? constraints->max_size : min_size};
}

SizeRange rules_restrict_sizes(const Query *query, SizeRange sizes)
{
    SizeRange antecedent_sizes = rules_get_antecedent_sizes(query);
    SizeRange consequent_sizes = rules_get_consequent_sizes(query);
    return (SizeRange){MAX(sizes.min, antecedent_sizes.min + consequent_sizes.min),
                       MIN(sizes.max, antecedent_sizes.max + consequent_sizes.max)};
}

void rules_set_excluded_sides(uint8_t *excluded_sides, const Dictionary *items, const Query *query)
{
    if (query->type->is_recommendation) {
        itemset_filter_flag_items(excluded_sides, items, (const char *const *)query->basket,
                                  SIDE_CONSEQUENT);
        for (uint32_t item = 0; item < dictionary_get_size(items); item++)
            excluded_sides[item] =
                excluded_sides[item] != 0 ? excluded_sides[item] : SIDE_ANTECEDENT;
    }
    itemset_filter_flag_items(excluded_sides, items,
                              (const char *const *)query->antecedent.required_items,
                              SIDE_CONSEQUENT);
    itemset_filter_flag_items(excluded_sides, items,
                              (const char *const *)query->antecedent.excluded_items,
                              SIDE_ANTECEDENT);
    itemset_filter_flag_items(excluded_sides, items,
                              (const char *const *)query->consequent.required_items,
                              SIDE_ANTECEDENT);
    itemset_filter_flag_items(excluded_sides, items,
                              (const char *const *)query->consequent.excluded_items,
                              SIDE_CONSEQUENT);
    item_selector_flag_items(&query->antecedent.without_any, items, excluded_sides,
                             SIDE_ANTECEDENT);
    item_selector_flag_items(&query->consequent.without_any, items, excluded_sides,
                             SIDE_CONSEQUENT);
    item_selector_flag_items(&query->itemset.without_any, items, excluded_sides,
                             SIDE_ANTECEDENT | SIDE_CONSEQUENT);
}

bool *rules_flag_single_consequents(const Query *query, const Dictionary *items, Budget *budget)
{
    uint32_t n_items = dictionary_get_size(items);
    SearchSelectors selectors = search_selectors_from_query(query);
    budget_auto uint8_t *selector_flags = search_selectors_flag_items(&selectors, items, budget);
    budget_auto uint8_t *excluded_sides = budget_alloc0(budget, n_items, 1);
    budget_auto bool *is_allowed = budget_alloc(budget, n_items, sizeof *is_allowed);
    if (budget_is_stopped(budget))
        return nullptr;
    rules_set_excluded_sides(excluded_sides, items, query);
    const char *required_item = query->consequent.required_items[0];
    for (uint32_t item = 0; item < n_items; item++)
        is_allowed[item] = (excluded_sides[item] & SIDE_CONSEQUENT) == 0 &&
                           (selectors.required[SELECTOR_CONSEQUENT] == nullptr ||
                            (selector_flags[item] & 1 << SELECTOR_CONSEQUENT) != 0) &&
                           (required_item == nullptr ||
                            g_str_equal(required_item, dictionary_get_text(items, item)));
    return g_steal_pointer(&is_allowed);
}

bool rules_describe_space(const Query *query, const ItemsetList *singletons,
                          const Dictionary *items, SizeRange rule_sizes, Budget *budget,
                          RuleSpace *rule_space)
{
    constexpr uint8_t FLAG_REQUIRED = 4;
    budget_auto uint8_t *flags = budget_alloc0(budget, dictionary_get_size(items), 1);
    SearchSelectors selectors = search_selectors_from_query(query);
    budget_auto uint8_t *selector_flags = search_selectors_flag_items(&selectors, items, budget);
    if (flags == nullptr || selector_flags == nullptr)
        return false;
    rules_set_excluded_sides(flags, items, query);
    const ItemConstraints *item_constraints[] = {&query->itemset, &query->antecedent,
                                                 &query->consequent};
    for (size_t i = 0; i < G_N_ELEMENTS(item_constraints); i++)
        itemset_filter_flag_items(
            flags, items, (const char *const *)item_constraints[i]->required_items, FLAG_REQUIRED);
    uint32_t counts[2 * FLAG_REQUIRED] = {};
    for (size_t i = 0; i < singletons->length; i++)
        counts[flags[singletons->sets[i].items[0]]]++;
    /*
     * Each SIDE flag names the side on which an item is forbidden, so SIDE_CONSEQUENT marks an
     * antecedent item.
     */
    *rule_space =
        (RuleSpace){.n_required_antecedent = counts[FLAG_REQUIRED | SIDE_CONSEQUENT],
                    .n_required_consequent = counts[FLAG_REQUIRED | SIDE_ANTECEDENT],
                    .n_required_either_side = counts[FLAG_REQUIRED],
                    .n_optional_antecedent = counts[SIDE_CONSEQUENT],
                    .n_optional_consequent = counts[SIDE_ANTECEDENT],
                    .n_optional_either_side = counts[0],
                    .antecedent_sizes = rules_get_antecedent_sizes(query),
                    .consequent_sizes = rules_get_consequent_sizes(query),
                    .rule_sizes = rule_sizes,
                    .required_selector_mask = search_selectors_get_required_mask(&selectors)};
    for (size_t i = 0; i < singletons->length; i++) {
        uint32_t item = singletons->sets[i].items[0];
        uint8_t selector_mask = selector_flags[item] & rule_space->required_selector_mask;
        RuleItemClass *item_class =
            &rule_space->item_classes[flags[item] << N_SELECTOR_SCOPES | selector_mask];
        *item_class = (RuleItemClass){.n_items = item_class->n_items + 1,
                                      .is_required = (flags[item] & FLAG_REQUIRED) != 0,
                                      .allows_antecedent = (flags[item] & SIDE_ANTECEDENT) == 0,
                                      .allows_consequent = (flags[item] & SIDE_CONSEQUENT) == 0,
                                      .selector_flags = selector_mask};
    }
    return true;
}

bool rules_meets_thresholds(const Query *query, const RuleCounts *counts)
{
    return rule_filter_meets_min_confidence(query, counts->joint_count, counts->antecedent) &&
           rule_filter_meets_conditions(query, counts);
}
