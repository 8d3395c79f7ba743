#include "proxy/watches/pattern_counter.h"

#include "common/base/sort.h"
#include "common/query/pattern_text.h"

static bool add_pattern(ItemsetList *list, Dictionary *items, const char *pattern)
{
    g_auto(GStrv) names =
        g_strsplit_set(pattern, PATTERN_ITEM_SEPARATOR PATTERN_SIDE_SEPARATOR, -1);
    uint32_t size = g_strv_length(names);
    g_autofree uint32_t *ids = g_new(uint32_t, size);
    for (uint32_t i = 0; i < size; i++)
        ids[i] = dictionary_add(items, names[i], strlen(names[i]));
    sort_uint32_array(ids, size);
    return itemset_list_add(list, ids, size, 0);
}

uint32_t *pattern_counter_count_patterns(WindowDelta *window_delta, WindowPart part,
                                         const char *const *patterns, size_t n_patterns)
{
    Miner *miner = history_steps_select_part(window_delta, part);
    if (miner == nullptr)
        return nullptr;
    g_autoptr(Dictionary) items = dictionary_new(miner->budget);
    g_autoptr(ItemsetList) list = itemset_list_new(miner->budget);
    for (size_t i = 0; i < n_patterns; i++)
        add_pattern(list, items, patterns[i]);
    budget_auto uint32_t *counts =
        budget_alloc0(miner->budget, n_patterns * miner->n_sites, sizeof *counts);
    return !budget_is_stopped(miner->budget) &&
                   miner->count(miner, items, list->sets, n_patterns, counts)
               ? g_steal_pointer(&counts)
               : nullptr;
}
