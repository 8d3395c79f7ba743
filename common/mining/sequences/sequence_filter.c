#include "common/mining/sequences/sequence_filter.h"

static void mark_history_items(SequenceFilter *filter, const GPtrArray *events,
                               const Dictionary *items, Budget *budget)
{
    filter->is_in_history = budget_alloc0(budget, dictionary_get_size(items), sizeof(bool));
    for (guint i = 0; filter->is_in_history != nullptr && i < events->len; i++) {
        for (GStrv name = events->pdata[i]; *name != nullptr; name++) {
            uint32_t item = dictionary_find(items, *name, strlen(*name));
            if (item != DICTIONARY_NONE)
                filter->is_in_history[item] = true;
        }
    }
}

bool sequence_filter_init(SequenceFilter *filter, const Query *query, const Dictionary *items,
                          Budget *budget)
{
    *filter = (SequenceFilter){query->itemset.min_size, query->itemset.max_size ?: UINT32_MAX,
                               .item_flags = budget_alloc0(budget, dictionary_get_size(items), 1)};
    const GStrv names[ITEM_ROLE_COUNT] = {query->itemset.required_items,
                                          query->sequence.first_items, query->sequence.last_items,
                                          query->itemset.excluded_items};
    for (ItemRole role = 0; role < ITEM_ROLE_COUNT; role++) {
        uint32_t name_count = names[role] != nullptr ? g_strv_length(names[role]) : 0;
        filter->has_item_constraints |= name_count > 0;
        filter->items[role] = budget_alloc(budget, name_count, sizeof(uint32_t));
        for (uint32_t i = 0; i < name_count && !budget_is_stopped(budget); i++) {
            uint32_t item = dictionary_find(items, names[role][i], strlen(names[role][i]));
            filter->is_unsatisfiable |= item == DICTIONARY_NONE && role != ITEM_ROLE_EXCLUDED;
            if (item == DICTIONARY_NONE || (filter->item_flags[item] >> role & 1) != 0)
                continue;
            filter->item_flags[item] |= (uint8_t)(1U << role);
            filter->items[role][filter->item_counts[role]++] = item;
        }
    }
    if (query->sequence.history_events->len > 0)
        mark_history_items(filter, query->sequence.history_events, items, budget);
    return !budget_is_stopped(budget);
}

void sequence_filter_clear(SequenceFilter *filter)
{
    budget_free(filter->is_in_history);
    budget_free(filter->item_flags);
    for (ItemRole role = 0; role < ITEM_ROLE_COUNT; role++)
        budget_free(filter->items[role]);
    *filter = (SequenceFilter){};
}

/* Returns whether the `size` `elements` contain every item of `role`. */
static bool contains_role_items(const SequenceFilter *filter, ItemRole role,
                                const SequenceElement *elements, uint32_t size)
{
    for (uint32_t i = 0; i < filter->item_counts[role]; i++) {
        uint32_t position = 0;
        while (position < size &&
               sequence_element_get_item(elements[position]) != filter->items[role][i])
            position++;
        if (position == size)
            return false;
    }
    return true;
}

bool sequence_filter_accepts_items(const SequenceFilter *filter, const SequenceElement *elements,
                                   uint32_t size)
{
    uint32_t first_event_size = size;
    uint32_t last_event_start = 0;
    for (uint32_t i = 0; i < size; i++) {
        if (filter->item_flags[sequence_element_get_item(elements[i])] >> ITEM_ROLE_EXCLUDED & 1)
            return false;
        if (i > 0 && sequence_element_is_event_start(elements[i])) {
            first_event_size = MIN(first_event_size, i);
            last_event_start = i;
        }
    }
    return contains_role_items(filter, ITEM_ROLE_REQUIRED, elements, size) &&
           contains_role_items(filter, ITEM_ROLE_FIRST, elements, first_event_size) &&
           contains_role_items(filter, ITEM_ROLE_LAST, elements + last_event_start,
                               size - last_event_start);
}
