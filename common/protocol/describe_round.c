#include "common/protocol/describe_round.h"

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/protocol/label_round.h"
#include "common/query/floor.h"

enum { DEFAULT_LISTED_ITEMS = 10, MAX_LISTED_ITEMS = 100000 };

typedef struct {
    uint32_t count;
    /*
     * The number of sites that have the item, and the index of the last such site in
     * DatasetStatistics.sites.
     */
    uint32_t n_sites, last_site_index;
    /* The item's 1-based position in the top and partial lists, or 0 if it is not listed. */
    uint32_t top_item_rank, partial_item_rank;
} ItemSummary;

typedef struct {
    DatasetStatistics *statistics;
    Budget *budget;
    Dictionary *items;
    ItemSummary *summaries;
    uint32_t *length_histogram, *sorted_ids;
    size_t summaries_capacity, n_lengths, lengths_capacity;
    /*
     * The number of sites with at least one item. An empty site is ignored when detecting items
     * that only some sites have.
     */
    uint32_t n_nonempty_sites;
} StatisticsBuilder;

static void statistics_builder_clear(StatisticsBuilder *builder)
{
    dictionary_free(builder->items);
    budget_free(builder->summaries);
    budget_free(builder->length_histogram);
    budget_free(builder->sorted_ids);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StatisticsBuilder, statistics_builder_clear)

/*
 * Returns whether `count` reaches the minimum cell size. A site is listed as having an item only if
 * the item's count at that site can be disclosed; otherwise the lists would disclose zero counts.
 */
static bool can_disclose_count(const StatisticsBuilder *builder, uint64_t count)
{
    return !floor_suppresses_count(builder->statistics->floor, count);
}

static void compute_length_statistics(BasketStatistics *basket_statistics,
                                      const uint32_t *length_histogram, size_t n_lengths)
{
    uint64_t basket_count = 0;
    uint64_t entry_count = 0;
    for (size_t length = 0; length < n_lengths; length++) {
        if (length_histogram[length] == 0)
            continue;
        if (basket_count == 0)
            basket_statistics->min_length = length;
        if (2 * basket_count < basket_statistics->n_baskets)
            basket_statistics->median_length = length;
        basket_statistics->max_length = length;
        basket_count += length_histogram[length];
        entry_count += length * length_histogram[length];
    }
    basket_statistics->n_empty_baskets = n_lengths > 0 ? length_histogram[0] : 0;
    basket_statistics->mean_length =
        basket_count > 0 ? (double)entry_count / (double)basket_count : 0;
}

static void read_length_histogram(StatisticsBuilder *builder, ByteReader *in,
                                  BasketStatistics *basket_statistics)
{
    size_t n_lengths = byte_reader_read_length(in);
    budget_auto uint32_t *length_histogram =
        budget_alloc(builder->budget, n_lengths, sizeof *length_histogram);
    if (length_histogram == nullptr ||
        !budget_grow(builder->budget, &builder->length_histogram, &builder->lengths_capacity,
                     n_lengths, sizeof *length_histogram))
        return;
    while (builder->n_lengths < n_lengths)
        builder->length_histogram[builder->n_lengths++] = 0;
    for (size_t length = 0; length < n_lengths; length++) {
        length_histogram[length] = byte_reader_read_bounded(in, basket_statistics->n_baskets);
        builder->length_histogram[length] += length_histogram[length];
    }
    compute_length_statistics(basket_statistics, length_histogram, n_lengths);
}

static void read_items(StatisticsBuilder *builder, ByteReader *in, uint32_t site,
                       BasketStatistics *basket_statistics)
{
    for (; byte_reader_get_remaining(in) > 0; basket_statistics->n_items++) {
        const char *name = byte_reader_read_string(in);
        uint32_t known_item_count = dictionary_get_size(builder->items);
        uint32_t id = dictionary_add(builder->items, name, strlen(name));
        if (id == DICTIONARY_NONE ||
            !budget_grow(builder->budget, &builder->summaries, &builder->summaries_capacity, id + 1,
                         sizeof(ItemSummary)))
            return;
        ItemSummary *summary = &builder->summaries[id];
        uint32_t count = byte_reader_read_bounded(in, basket_statistics->n_baskets);
        if (id == known_item_count)
            *summary = (ItemSummary){0};
        summary->count += count;
        if (can_disclose_count(builder, count)) {
            summary->n_sites++;
            summary->last_site_index = site;
        }
    }
    builder->n_nonempty_sites += basket_statistics->n_items > 0;
}

static bool get_rank_key(const void *context, uint32_t position, uint32_t depth, uint64_t *key)
{
    const StatisticsBuilder *builder = context;
    *key = (uint64_t)~builder->summaries[builder->sorted_ids[position]].count << 32 | position;
    return depth == 0;
}

static uint32_t append_item(GArray *list, uint32_t max_listed_items, const char *item,
                            uint32_t count)
{
    if (list->len == max_listed_items)
        return 0;
    dataset_statistics_add_item(list, item, count);
    return list->len;
}

/*
 * Fills the list of top items and the list of items that only some sites have. Returns, for each
 * item, whether the item is in either list.
 */
static bool *build_item_lists(StatisticsBuilder *builder, uint32_t max_listed_items)
{
    DatasetStatistics *statistics = builder->statistics;
    uint32_t n_items = dictionary_get_size(builder->items);
    builder->sorted_ids = sort_dictionary_ids(builder->items, builder->budget);
    budget_auto uint32_t *order =
        builder->sorted_ids != nullptr
            ? sort_compute_permutation(n_items, get_rank_key, builder, 1, builder->budget)
            : nullptr;
    bool *is_listed =
        order != nullptr ? budget_alloc(builder->budget, n_items, sizeof *is_listed) : nullptr;
    for (uint32_t i = 0; is_listed != nullptr && i < n_items; i++) {
        uint32_t id = builder->sorted_ids[order[i]];
        const char *item = dictionary_get_text(builder->items, id);
        ItemSummary *summary = &builder->summaries[id];
        if (can_disclose_count(builder, summary->count))
            summary->top_item_rank =
                append_item(statistics->top_items, max_listed_items, item, summary->count);
        if (summary->n_sites > 0 && summary->n_sites < builder->n_nonempty_sites) {
            summary->partial_item_rank =
                append_item(statistics->partial_items, max_listed_items, item, summary->count);
            statistics->n_partial_items++;
            g_array_index(statistics->sites, SiteStatistics, summary->last_site_index)
                .n_exclusive_items += summary->n_sites == 1;
        }
        is_listed[id] = summary->top_item_rank > 0 || summary->partial_item_rank > 0;
    }
    return is_listed;
}

static void record_item_site(GArray *list, uint32_t rank, const char *site)
{
    if (rank > 0)
        g_ptr_array_add(g_array_index(list, ItemStatistics, rank - 1).site_names, g_strdup(site));
}

static void record_item_sites(const StatisticsBuilder *builder, ByteReader items, const char *site)
{
    while (byte_reader_get_remaining(&items) > 0) {
        const char *name = byte_reader_read_string(&items);
        if (!can_disclose_count(builder, byte_reader_read_varint(&items)))
            continue;
        const ItemSummary *summary =
            &builder->summaries[dictionary_find(builder->items, name, strlen(name))];
        record_item_site(builder->statistics->top_items, summary->top_item_rank, site);
        record_item_site(builder->statistics->partial_items, summary->partial_item_rank, site);
    }
}

static void add_labels(GArray *list, const ItemLabels *labels)
{
    for (guint i = 0; i < list->len; i++) {
        ItemStatistics *entry = &g_array_index(list, ItemStatistics, i);
        entry->label = g_strdup(item_labels_find(labels, entry->item));
    }
}

static SiteStatistics create_site_statistics(const Site *site, const GError *failure)
{
    bool has_notes = failure == nullptr && site->state.notes != nullptr;
    return (SiteStatistics){
        .name = g_strdup(site->name),
        .missing_reason = failure != nullptr ? g_strdup(failure->message) : nullptr,
        .basket_statistics.n_baskets = failure == nullptr ? site->state.n_baskets : 0,
        .notes = has_notes ? g_strdupv(site->state.notes) : g_new0(char *, 1)};
}

DatasetStatistics *describe_round_run(SiteGroup *group, const GPtrArray *selected_sites,
                                      GError *const *open_errors, uint32_t max_listed_items,
                                      uint32_t floor, GError **error)
{
    if (max_listed_items > MAX_LISTED_ITEMS) {
        error_set(error, ERROR_BAD_REQUEST,
                  "top: a description lists at most %d items; for more, use `fedmine itemsets "
                  "--max-size 1`",
                  MAX_LISTED_ITEMS);
        return nullptr;
    }
    g_autoptr(DatasetStatistics) statistics = dataset_statistics_new();
    statistics->floor = floor > 1 ? floor : 0;
    g_auto(StatisticsBuilder)
        builder = {statistics, group->budget, .items = dictionary_new(group->budget)};
    g_autofree ByteReader *item_lists = g_new0(ByteReader, group->n_sites);
    g_auto(Round) round;
    round_init(&round, group);
    round_begin(&round, STEP_DESCRIBE);
    round_run(&round);
    for (guint i = 0, open_site_index = 0;
         i < selected_sites->len && !budget_is_stopped(group->budget); i++) {
        SiteStatistics site = create_site_statistics(selected_sites->pdata[i], open_errors[i]);
        if (open_errors[i] == nullptr) {
            read_length_histogram(&builder, &round.readers[open_site_index],
                                  &site.basket_statistics);
            item_lists[open_site_index] = round.readers[open_site_index];
            read_items(&builder, &round.readers[open_site_index++], i, &site.basket_statistics);
        }
        g_array_append_val(statistics->sites, site);
    }
    budget_auto bool *is_listed =
        round_check_replies(&round)
            ? build_item_lists(&builder,
                               max_listed_items > 0 ? max_listed_items : DEFAULT_LISTED_ITEMS)
            : nullptr;
    g_autoptr(ItemLabels) labels =
        is_listed != nullptr ? label_round_run(group, builder.items, is_listed) : nullptr;
    if (!budget_check(group->budget, error))
        return nullptr;
    for (uint32_t i = 0; i < group->n_sites; i++)
        record_item_sites(&builder, item_lists[i], group->sites[i]->name);
    add_labels(statistics->top_items, labels);
    add_labels(statistics->partial_items, labels);
    statistics->basket_statistics = (BasketStatistics){
        .n_baskets = group->n_baskets, .n_items = dictionary_get_size(builder.items)};
    compute_length_statistics(&statistics->basket_statistics, builder.length_histogram,
                              builder.n_lengths);
    dataset_statistics_suppress(statistics);
    return g_steal_pointer(&statistics);
}
