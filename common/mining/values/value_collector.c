#include "common/mining/values/value_collector.h"

#include <pthread.h>

#include "common/base/sort.h"
#include "common/query/itemset_storage.h"

typedef struct {
    ValueSink sink;
    QueryResult *result;
    pthread_mutex_t lock;
    ItemsetList *itemsets;
    int64_t *values; /* The value of each of `itemsets`. */
    size_t value_capacity;
    uint32_t item_count;
    unsigned scale, thread_count;
} ValueCollector;

static bool get_rank_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    const ValueCollector *collector = context;
    if (collector->result->query->value.is_sort_key && depth-- == 0) {
        *key = (uint64_t)INT64_MAX - (uint64_t)collector->values[element];
        return true;
    }
    return itemset_get_rank_key(&collector->itemsets->sets[element], collector->item_count, depth,
                                key);
}

/* Sorts the itemsets of `collector` into rank order, and applies the query's `top`. */
static bool rank_itemsets(ValueCollector *collector, unsigned thread_count)
{
    Budget *budget = collector->result->budget;
    ItemsetList *list = collector->itemsets;
    uint32_t top_count = collector->result->query->top;
    size_t length = top_count > 0 ? MIN(list->length, top_count) : list->length;
    budget_auto uint32_t *permutation =
        sort_compute_permutation(list->length, get_rank_key, collector, thread_count, budget);
    if (permutation == nullptr ||
        !sort_apply_permutation(&list->sets, sizeof *list->sets, permutation, length, budget))
        return false;
    list->length = list->capacity = length;
    if (!sort_apply_permutation(&collector->values, sizeof(int64_t), permutation, length, budget))
        return false;
    collector->value_capacity = length;
    return true;
}

/* Retains only the `top` itemsets, frees the items of the others, and raises the minimum value. */
static void retain_top_itemsets(ValueCollector *collector)
{
    if (!rank_itemsets(collector, 1))
        return;
    g_autoptr(ItemsetList) list = collector->itemsets;
    collector->itemsets = itemset_list_new(collector->result->budget);
    for (const Itemset *set = list->sets; set < list->sets + list->length; set++)
        itemset_list_add(collector->itemsets, set->items, set->size, set->count);
    if (collector->result->query->value.is_sort_key)
        collector->sink.min_value = collector->values[list->length - 1];
}

static void begin_output(ValueSink *sink, const Dictionary *items, unsigned scale,
                         unsigned worker_count)
{
    ValueCollector *collector = (ValueCollector *)sink;
    collector->item_count = dictionary_get_size(items);
    collector->scale = scale;
    collector->thread_count = worker_count;
}

/* Adds the itemset of `extension` and `prefix`, whose items ascend, using the buffer `items`. */
static void add_itemset(ValueCollector *collector, Itemset prefix, ValuedExtension extension,
                        uint32_t *items)
{
    uint32_t position = prefix.size;
    for (; position > 0 && prefix.items[position - 1] > extension.item; position--)
        items[position] = prefix.items[position - 1];
    items[position] = extension.item;
    memcpy(items, prefix.items, position * sizeof *items);
    size_t index = collector->itemsets->length;
    if (!budget_grow(collector->result->budget, &collector->values, &collector->value_capacity,
                     index + 1, sizeof *collector->values) ||
        !itemset_list_add(collector->itemsets, items, prefix.size + 1, extension.count))
        return;
    collector->values[index] = extension.value;
    if (index + 1 == 2 * (size_t)collector->result->query->top)
        retain_top_itemsets(collector);
}

static void add_itemsets(ValueSink *sink, [[maybe_unused]] unsigned worker, Itemset prefix,
                         const ValuedExtension *extensions, uint32_t extension_count)
{
    ValueCollector *collector = (ValueCollector *)sink;
    g_autofree uint32_t *sorted_items = g_new(uint32_t, 2 * (size_t)prefix.size + 1);
    for (uint32_t i = 0; i < prefix.size; i++)
        sorted_items[i] = prefix.items[i];
    sort_uint32_array(sorted_items, prefix.size);
    prefix.items = sorted_items;
    pthread_mutex_lock(&collector->lock);
    for (uint32_t i = 0; i < extension_count && !budget_is_stopped(collector->result->budget);
         i++) {
        if (extensions[i].value >= sink->min_value)
            add_itemset(collector, prefix, extensions[i], sorted_items + prefix.size);
    }
    pthread_mutex_unlock(&collector->lock);
}

ValueSink *value_collector_new(QueryResult *result)
{
    ValueCollector *collector = g_new(ValueCollector, 1);
    *collector = (ValueCollector){{begin_output, add_itemsets, .is_top_k = result->query->top > 0},
                                  result,
                                  PTHREAD_MUTEX_INITIALIZER,
                                  .itemsets = itemset_list_new(result->budget)};
    return &collector->sink;
}

void value_collector_free(ValueSink *sink)
{
    ValueCollector *collector = (ValueCollector *)sink;
    itemset_list_free(collector->itemsets);
    budget_free(collector->values);
    g_free(collector);
}

size_t value_collector_get_size(const ValueSink *sink)
{
    return ((const ValueCollector *)sink)->itemsets->length;
}

void value_collector_reset(ValueSink *sink)
{
    ValueCollector *collector = (ValueCollector *)sink;
    itemset_list_free(collector->itemsets);
    collector->itemsets = itemset_list_new(collector->result->budget);
}

void value_collector_finish(ValueSink *sink)
{
    ValueCollector *collector = (ValueCollector *)sink;
    QueryResult *result = collector->result;
    if (budget_is_stopped(result->budget) ||
        (collector->itemsets->length > 0 && !rank_itemsets(collector, collector->thread_count)))
        return;
    result->values = budget_alloc(result->budget, collector->itemsets->length, sizeof(Decimal));
    for (size_t i = 0; result->values != nullptr && i < collector->itemsets->length; i++)
        result->values[i] = decimal_normalize((Decimal){collector->values[i], collector->scale});
    itemset_storage_get(result)->itemsets = g_steal_pointer(&collector->itemsets);
    result->is_ranked = true;
}
