#include "common/mining/itemsets/itemset_steps.h"

#include "common/mining/itemsets/hierarchy_rollup.h"
#include "common/mining/itemsets/support_counter.h"

/* Item names read from a step and resolved to the snapshot's ids. */
typedef struct {
    uint32_t *ids;
    uint32_t length;
} ItemIds;

static void item_ids_clear(ItemIds *items)
{
    budget_free(items->ids);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ItemIds, item_ids_clear)

static ItemIds read_item_ids(const SiteData *data, ByteReader *step)
{
    uint32_t length = byte_reader_read_length(step);
    ItemIds items = {budget_alloc(data->budget, length, sizeof *items.ids), 0};
    if (items.ids == nullptr)
        byte_reader_set_failed(step);
    while (items.length < length && !step->has_failed) {
        const char *name = byte_reader_read_string(step);
        items.ids[items.length++] = dictionary_find(data->snapshot->items, name, strlen(name));
    }
    return items;
}

static void apply_hierarchy_level(SiteData *data, ByteReader *step)
{
    g_autoptr(Hierarchy) hierarchy = hierarchy_unpack(step, data->budget);
    uint32_t level = byte_reader_read_bounded(step, HIERARCHY_ALL_LEVELS);
    if (hierarchy == nullptr || step->has_failed) {
        byte_reader_set_failed(step);
        return;
    }
    Snapshot *grouped_snapshot =
        hierarchy_rollup_apply(data->snapshot, hierarchy, level, data->n_threads, data->budget);
    if (grouped_snapshot != nullptr) {
        snapshot_unref(data->snapshot);
        data->snapshot = grouped_snapshot;
    }
}

uint32_t *itemset_steps_count_items(const SiteData *data, ByteReader *step, uint32_t *n_baskets)
{
    g_auto(ItemIds) required_items = read_item_ids(data, step);
    return step->has_failed
               ? nullptr
               : root_projection_count_items(data->snapshot, required_items.ids,
                                             required_items.length, n_baskets, data->budget);
}

static void report_candidate_items(const SiteData *data, ByteReader *step, Buffer *reply)
{
    uint32_t n_baskets = 0;
    budget_auto uint32_t *counts = itemset_steps_count_items(data, step, &n_baskets);
    uint32_t local_slack = slack_get_site_allocation(slack_unpack(step), data->snapshot->n_baskets);
    buffer_put_varint(reply, n_baskets);
    for (uint32_t item = 0; counts != nullptr && item < dictionary_get_size(data->snapshot->items);
         item++) {
        if (counts[item] > local_slack) {
            buffer_put_string(reply, dictionary_get_text(data->snapshot->items, item));
            buffer_put_varint(reply, counts[item]);
        }
    }
}

static void count_items(const SiteData *data, ByteReader *step, CountEncoding encoding,
                        Buffer *reply)
{
    uint32_t n_baskets = 0;
    budget_auto uint32_t *counts = itemset_steps_count_items(data, step, &n_baskets);
    g_auto(ItemIds) items = read_item_ids(data, step);
    g_auto(CountVector) requested_counts = {.budget = data->budget, .encoding = encoding};
    if (counts == nullptr || !count_vector_reset(&requested_counts, items.length))
        return;
    for (uint32_t i = 0; i < items.length; i++)
        requested_counts.counts[i] = items.ids[i] != DICTIONARY_NONE ? counts[items.ids[i]] : 0;
    count_vector_pack(&requested_counts, reply);
}

static void start_search(const SiteData *data, SiteSearch **search, ByteReader *step)
{
    Algorithm algorithm = byte_reader_read_bounded(step, ALGORITHM_FP_GROWTH);
    PatternClass kind = byte_reader_read_bounded(step, KIND_GENERATORS);
    uint32_t local_slack = slack_get_site_allocation(slack_unpack(step), data->snapshot->n_baskets);
    g_auto(ItemIds) required_items = read_item_ids(data, step);
    g_auto(ItemIds) columns = read_item_ids(data, step);
    g_clear_pointer(search, site_search_free);
    if (columns.length == 0)
        byte_reader_set_failed(step);
    RootRequest request = {columns.ids, columns.length, required_items.ids, required_items.length,
                           algorithm};
    if (!step->has_failed)
        *search = site_search_new(data->snapshot, &request, kind, local_slack, data->n_threads,
                                  data->budget);
}

static void count_itemsets(const SiteData *data, ByteReader *step, CountEncoding encoding,
                           Buffer *reply)
{
    g_auto(ItemIds) items = read_item_ids(data, step);
    g_autoptr(ItemsetList) list = itemset_list_new(data->budget);
    for (uint32_t n_remaining_itemsets = byte_reader_read_length(step);
         n_remaining_itemsets > 0 && !step->has_failed; n_remaining_itemsets--)
        itemset_list_read(list, step, items.length, STEP_MAX_ITEMSET_SIZE);
    g_auto(CountVector) counts = {.budget = data->budget, .encoding = encoding};
    if (step->has_failed ||
        !support_counter_count(data->snapshot, items.ids, items.length, list, data->n_threads) ||
        !count_vector_reset(&counts, list->length))
        return;
    for (size_t i = 0; i < list->length; i++)
        counts.counts[i] = list->sets[i].count;
    count_vector_pack(&counts, reply);
}

void itemset_steps_run(SiteData *data, SiteSearch **search, Step *step)
{
    if (step->code == STEP_EXTEND && *search != nullptr)
        site_search_extend(*search, &step->fields, step->count_encoding, step->reply);
    else if (step->code == STEP_RECOUNT && *search != nullptr)
        site_search_recount(*search, &step->fields, step->count_encoding, step->reply);
    else if (step->code == STEP_SET_HIERARCHY_LEVEL)
        apply_hierarchy_level(data, &step->fields);
    else if (step->code == STEP_SELECT_CANDIDATE_ITEMS)
        report_candidate_items(data, &step->fields, step->reply);
    else if (step->code == STEP_COUNT_ITEMS)
        count_items(data, &step->fields, step->count_encoding, step->reply);
    else if (step->code == STEP_PLAN_SEARCH)
        start_search(data, search, &step->fields);
    else if (step->code == STEP_COUNT_ITEMSETS)
        count_itemsets(data, &step->fields, step->count_encoding, step->reply);
    else
        byte_reader_set_failed(&step->fields);
}
