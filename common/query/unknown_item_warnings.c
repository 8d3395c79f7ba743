#include "common/query/unknown_item_warnings.h"

#include "common/base/sort.h"
#include "common/query/floor.h"
#include "common/query/itemset_storage.h"

enum { MAX_LISTED_ITEMS = 5 };

typedef struct {
    const char *first_items[MAX_LISTED_ITEMS];
    uint32_t length;
} ItemSample;

static void item_sample_add(ItemSample *sample, const char *item)
{
    if (sample->length < MAX_LISTED_ITEMS)
        sample->first_items[sample->length] = item;
    sample->length++;
}

static void add_sample_note(const ItemSample *sample, QueryResult *result, const char *prefix,
                            const char *suffix)
{
    g_autoptr(GString) item_list = g_string_new(nullptr);
    for (uint32_t i = 0; i < MIN(sample->length, MAX_LISTED_ITEMS); i++)
        g_string_append_printf(item_list, "%s\"%s\"", i > 0 ? ", " : "", sample->first_items[i]);
    if (sample->length > MAX_LISTED_ITEMS)
        g_string_append_printf(item_list, " and %u more", sample->length - MAX_LISTED_ITEMS);
    if (sample->length > 0)
        query_result_add_note(result, "%s %s; %s", prefix, item_list->str, suffix);
}

Dictionary *list_query_items(Query *query, const Dictionary *known_items, Budget *budget)
{
    g_autoptr(GPtrArray) item_lists = query_get_item_lists(query);
    g_autoptr(Dictionary) names = dictionary_new(budget);
    for (guint i = 0; i < item_lists->len; i++) {
        for (GStrv name = *(GStrv *)item_lists->pdata[i]; *name != nullptr; name++) {
            if (known_items == nullptr ||
                dictionary_find(known_items, *name, strlen(*name)) == DICTIONARY_NONE)
                dictionary_add(names, *name, strlen(*name));
        }
    }
    Dictionary *sorted_items = dictionary_new(budget);
    budget_auto uint32_t *ids = sort_dictionary_ids(names, budget);
    for (uint32_t i = 0; ids != nullptr && i < dictionary_get_size(names); i++)
        dictionary_add(sorted_items, dictionary_get_text(names, ids[i]),
                       dictionary_get_length(names, ids[i]));
    return sorted_items;
}

bool unknown_item_warnings_resolve_labels(Query *query, const ItemLabels *labels,
                                          KnownItems known_items, GError **error)
{
    g_autoptr(GPtrArray) item_lists = query_get_item_lists(query);
    for (guint i = 0; i < item_lists->len; i++) {
        if (!item_labels_resolve(labels, known_items, item_lists->pdata[i], error))
            return false;
    }
    return true;
}

void warn_about_unknown_items(QueryResult *result, Miner *miner)
{
    bool are_all_counts_nonzero = true;
    for (guint i = 0; i < result->query->itemsets_to_count->len; i++)
        are_all_counts_nonzero &= query_result_get_itemset(result, i).count > 0;
    g_autoptr(Dictionary) names = list_query_items(
        result->query, are_all_counts_nonzero ? result->items : nullptr, result->budget);
    g_autoptr(ItemsetList) singletons = itemset_list_new(result->budget);
    for (uint32_t item = 0; item < dictionary_get_size(names); item++)
        itemset_list_add(singletons, &item, 1, 0);
    if (budget_is_stopped(result->budget) ||
        !miner->count(miner, names, singletons->sets, singletons->length, nullptr))
        return;
    ItemSample unknown_items = {0};
    for (uint32_t item = 0; item < singletons->length; item++) {
        if (singletons->sets[item].count < floor_get_min_threshold(result))
            item_sample_add(&unknown_items, dictionary_get_text(names, item));
    }
    add_sample_note(
        &unknown_items, result,
        result->floor > 1 ? "fewer baskets than the sites' floor contain" : "no basket contains",
        result->query->level != nullptr ? "check spelling and case, and name a group as level:name"
                                        : "check spelling and case");
}

void warn_about_ungrouped_items(QueryResult *result, const Hierarchy *hierarchy)
{
    if (result->query->type->has_explicit_patterns)
        return;
    ItemSample ungrouped_items = {0};
    for (uint32_t item = 0; item < dictionary_get_size(result->items); item++) {
        if (!hierarchy_contains(hierarchy, dictionary_get_text(result->items, item)))
            item_sample_add(&ungrouped_items, dictionary_get_text(result->items, item));
    }
    add_sample_note(&ungrouped_items, result, "the hierarchy does not list",
                    "each unlisted item is treated as its own group");
}
