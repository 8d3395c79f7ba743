#include "common/query/dataset_statistics.h"

#include "common/query/floor.h"

static void site_statistics_clear(void *pointer)
{
    SiteStatistics *site = pointer;
    g_free(site->name);
    g_free(site->missing_reason);
    g_strfreev(site->notes);
}

static void item_statistics_clear(void *pointer)
{
    ItemStatistics *item = pointer;
    g_free(item->item);
    g_free(item->label);
    g_ptr_array_unref(item->site_names);
}

static GArray *create_array(guint element_size, GDestroyNotify clear_element)
{
    GArray *list = g_array_new(FALSE, FALSE, element_size);
    g_array_set_clear_func(list, clear_element);
    return list;
}

DatasetStatistics *dataset_statistics_new(void)
{
    DatasetStatistics statistics = {
        .sites = create_array(sizeof(SiteStatistics), site_statistics_clear),
        .top_items = create_array(sizeof(ItemStatistics), item_statistics_clear),
        .partial_items = create_array(sizeof(ItemStatistics), item_statistics_clear)};
    return g_memdup2(&statistics, sizeof statistics);
}

void dataset_statistics_free(DatasetStatistics *statistics)
{
    if (statistics == nullptr)
        return;
    g_array_unref(statistics->sites);
    g_array_unref(statistics->top_items);
    g_array_unref(statistics->partial_items);
    g_free(statistics);
}

ItemStatistics *dataset_statistics_add_item(GArray *list, const char *item, uint64_t count)
{
    ItemStatistics entry = {g_strdup(item), nullptr, count, g_ptr_array_new_with_free_func(g_free)};
    g_array_append_val(list, entry);
    return &g_array_index(list, ItemStatistics, list->len - 1);
}

void dataset_statistics_suppress(DatasetStatistics *statistics)
{
    BasketStatistics *total_statistics = &statistics->basket_statistics;
    for (guint i = 0; statistics->floor > 0 && i < statistics->sites->len; i++) {
        BasketStatistics *basket_statistics =
            &g_array_index(statistics->sites, SiteStatistics, i).basket_statistics;
        /*
         * `min_length` and `max_length` are suppressed, because each may be the length of a single
         * basket.
         */
        basket_statistics->min_length = basket_statistics->max_length =
            total_statistics->min_length = total_statistics->max_length = STATISTIC_SUPPRESSED;
        /*
         * The total is suppressed too, since subtracting the other sites' values from the total
         * would disclose this site's value.
         */
        if (floor_suppresses_count(statistics->floor, basket_statistics->n_empty_baskets))
            basket_statistics->n_empty_baskets = total_statistics->n_empty_baskets =
                STATISTIC_SUPPRESSED;
    }
}
