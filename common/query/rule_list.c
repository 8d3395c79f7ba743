#include "common/query/rule_list.h"

RuleList *rule_list_new(Budget *budget)
{
    RuleList *list = g_new0(RuleList, 1);
    list->budget = budget;
    return list;
}

void rule_list_free(RuleList *list)
{
    if (list == nullptr)
        return;
    budget_free(list->entries);
    correction_clear(&list->correction);
    g_free(list);
}

bool rule_list_add(RuleList *list, const RuleEntry *entries, size_t n_entries)
{
    /*
     * Rule indexes are 32-bit, so a longer list requests SIZE_MAX, which makes the allocation fail.
     */
    size_t required_capacity =
        list->length + n_entries < UINT32_MAX ? list->length + n_entries : SIZE_MAX;
    if (required_capacity > list->capacity &&
        !budget_grow(list->budget, &list->entries, &list->capacity, required_capacity,
                     sizeof *entries))
        return false;
    for (size_t i = 0; i < n_entries; i++)
        list->entries[list->length++] = entries[i];
    return true;
}
