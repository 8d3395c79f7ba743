#include "common/soap/soap_description.h"

#include "common/base/error.h"

static LONG64 *encode_optional_count(struct soap *soap, uint64_t value)
{
    return value != STATISTIC_SUPPRESSED ? soap_types_copy(soap, &value, sizeof(LONG64)) : nullptr;
}

static struct fm__Figures *encode_statistics(struct soap *soap, const BasketStatistics *statistics)
{
    struct fm__Figures soap_statistics = {
        .baskets = (LONG64)statistics->n_baskets,
        .emptyBaskets = encode_optional_count(soap, statistics->n_empty_baskets),
        .distinctItems = (LONG64)statistics->n_items,
        .shortest = encode_optional_count(soap, statistics->min_length),
        .median = (LONG64)statistics->median_length,
        .mean = statistics->mean_length,
        .longest = encode_optional_count(soap, statistics->max_length)};
    return soap_types_copy(soap, &soap_statistics, sizeof soap_statistics);
}

static struct fm__ItemFigures *encode_items(struct soap *soap, const GArray *item_statistics,
                                            int *n_items)
{
    struct fm__ItemFigures *soap_items =
        soap_types_alloc(soap, item_statistics->len, sizeof *soap_items);
    *n_items = (int)item_statistics->len;
    for (guint i = 0; i < item_statistics->len; i++) {
        const ItemStatistics *entry = &g_array_index(item_statistics, ItemStatistics, i);
        soap_items[i].item = soap_types_copy_string(soap, entry->item);
        soap_items[i].label = soap_types_copy_string(soap, entry->label);
        soap_items[i].count = (LONG64)entry->count;
        soap_items[i].knownAt =
            soap_types_copy_strings(soap, (char **)entry->site_names->pdata, entry->site_names->len,
                                    &soap_items[i].__sizeknownAt);
    }
    return soap_items;
}

struct fm__Description *soap_description_encode(struct soap *soap,
                                                const DatasetStatistics *description)
{
    struct fm__Description *soap_description = soap_types_alloc(soap, 1, sizeof *soap_description);
    soap_description->figures = encode_statistics(soap, &description->basket_statistics);
    soap_description->__sizesite = (int)description->sites->len;
    soap_description->site =
        soap_types_alloc(soap, description->sites->len, sizeof *soap_description->site);
    for (guint i = 0; i < description->sites->len; i++) {
        const SiteStatistics *site = &g_array_index(description->sites, SiteStatistics, i);
        struct fm__SiteFigures *out = &soap_description->site[i];
        out->name = soap_types_copy_string(soap, site->name);
        out->problem = soap_types_copy_string(soap, site->missing_reason);
        out->figures = encode_statistics(soap, &site->basket_statistics);
        out->ownItems = (LONG64)site->n_exclusive_items;
        out->note = soap_types_copy_strings(soap, site->notes, g_strv_length(site->notes),
                                            &out->__sizenote);
    }
    soap_description->topItem =
        encode_items(soap, description->top_items, &soap_description->__sizetopItem);
    soap_description->partialItem =
        encode_items(soap, description->partial_items, &soap_description->__sizepartialItem);
    soap_description->partialItems = (LONG64)description->n_partial_items;
    if (description->floor > 0)
        soap_description->floor =
            soap_types_copy(soap, &description->floor, sizeof *soap_description->floor);
    return soap_description;
}

static uint64_t decode_optional_count(const LONG64 *soap_count)
{
    return soap_count != nullptr ? (uint64_t)*soap_count : STATISTIC_SUPPRESSED;
}

static BasketStatistics decode_statistics(const struct fm__Figures *soap_statistics)
{
    if (soap_statistics == nullptr)
        return (BasketStatistics){0};
    return (BasketStatistics){.n_baskets = (uint64_t)soap_statistics->baskets,
                              .n_empty_baskets =
                                  decode_optional_count(soap_statistics->emptyBaskets),
                              .n_items = (uint64_t)soap_statistics->distinctItems,
                              .min_length = decode_optional_count(soap_statistics->shortest),
                              .median_length = (uint64_t)soap_statistics->median,
                              .max_length = decode_optional_count(soap_statistics->longest),
                              .mean_length = soap_statistics->mean};
}

static void decode_items(GArray *item_statistics, const struct fm__ItemFigures *soap_items,
                         int n_items)
{
    for (int i = 0; i < n_items; i++) {
        ItemStatistics *entry = dataset_statistics_add_item(
            item_statistics, soap_items[i].item != nullptr ? soap_items[i].item : "",
            (uint64_t)soap_items[i].count);
        entry->label = g_strdup(soap_items[i].label);
        g_autofree GStrv sites =
            soap_types_to_strv(soap_items[i].knownAt, soap_items[i].__sizeknownAt);
        for (GStrv site = sites; *site != nullptr; site++)
            g_ptr_array_add(entry->site_names, *site);
    }
}

DatasetStatistics *soap_description_decode(const struct fm__Description *soap_description,
                                           GError **error)
{
    if (soap_description == nullptr) {
        error_set(error, ERROR_PROTOCOL,
                  "malformed response from the proxy: it contains no dataset description");
        return nullptr;
    }
    DatasetStatistics *description = dataset_statistics_new();
    description->basket_statistics = decode_statistics(soap_description->figures);
    for (int i = 0; i < soap_description->__sizesite; i++) {
        const struct fm__SiteFigures *in = &soap_description->site[i];
        SiteStatistics site = {g_strdup(in->name != nullptr ? in->name : ""), g_strdup(in->problem),
                               decode_statistics(in->figures), (uint64_t)in->ownItems,
                               soap_types_to_strv(in->note, in->__sizenote)};
        g_array_append_val(description->sites, site);
    }
    decode_items(description->top_items, soap_description->topItem,
                 soap_description->__sizetopItem);
    decode_items(description->partial_items, soap_description->partialItem,
                 soap_description->__sizepartialItem);
    description->n_partial_items = (uint64_t)soap_description->partialItems;
    description->floor =
        soap_description->floor != nullptr ? (uint32_t)*soap_description->floor : 0;
    return description;
}
