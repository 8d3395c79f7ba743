/*
 * common/query/rule_list.h: the rules of a result. Each antecedent and consequent is an entry of
 * the result's itemset list.
 */
#pragma once

#include <math.h>

#include "common/base/correction.h"
#include "common/query/itemset_list.h"

typedef struct {
    uint32_t antecedent, consequent; /* Indexes into the result's ItemsetList. */
    uint32_t count;
} RuleEntry;

typedef struct RuleList {
    Budget *budget;
    RuleEntry *entries;
    size_t length, capacity;
    /* The multiple-testing correction. Empty unless the query includes the adjusted_p measure. */
    Correction correction;
    /*
     * For a result stored by version 0.1.0, the number of tests, which multiplies each p-value in
     * place of `correction`. Zero for other results.
     */
    uint64_t legacy_test_count;
} RuleList;

[[nodiscard]] RuleList *rule_list_new(Budget *budget);
void rule_list_free(RuleList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuleList, rule_list_free)

bool rule_list_add(RuleList *list, const RuleEntry *entries, size_t n_entries);

static inline Rule rule_list_get(const RuleList *list, size_t index,
                                 const ItemsetList *side_itemsets, uint32_t n_baskets)
{
    const RuleEntry *entry = &list->entries[index];
    Itemset antecedent = side_itemsets->sets[entry->antecedent];
    Itemset consequent = side_itemsets->sets[entry->consequent];
    double log_correction =
        list->legacy_test_count > 0
            ? log((double)list->legacy_test_count)
            : correction_get_log_factor(&list->correction, antecedent.size + consequent.size);
    return (Rule){antecedent,
                  consequent,
                  {entry->count, antecedent.count, consequent.count, n_baskets, log_correction}};
}
