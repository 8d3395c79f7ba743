#include "common/query/case_folding.h"

#include "common/base/item.h"
#include "common/query/query_value.h"

char *fold_item_case(const char *item)
{
    /*
     * An item that exceeds the length limit after case folding cannot occur in any basket, so
     * `item` is returned unchanged.
     */
    char *folded_item = item_normalize(item, strlen(item), true, nullptr);
    return folded_item != nullptr ? folded_item : g_strdup(item);
}

GStrv fold_items_case(GStrv items)
{
    GStrv folded_items = g_new0(char *, 1);
    for (; *items != nullptr; items++) {
        g_autofree char *item = fold_item_case(*items);
        query_value_add_item(&folded_items, item, nullptr);
    }
    return folded_items;
}

void fold_query_items(Query *query)
{
    g_autoptr(GPtrArray) item_lists = query_get_item_lists(query);
    g_ptr_array_extend_and_steal(item_lists, query_get_wildcard_lists(query));
    for (guint i = 0; i < item_lists->len; i++) {
        GStrv *list = item_lists->pdata[i];
        g_auto(GStrv) original_items = *list;
        *list = fold_items_case(original_items);
    }
    g_autofree char *category = query->category;
    query->category = category != nullptr ? fold_item_case(category) : nullptr;
}
