#include "common/mining/values/value_node.h"

#include "common/query/search_selectors.h"

constexpr uint32_t ITEMSETS_PER_LIMIT_CHECK = 1024;

/* The bounds are recomputed if a node of at least this many viable columns loses a fifth. */
constexpr uint32_t MIN_REFINED_COLUMNS = 8;

static void flush_itemset_count(ValueWorker *worker)
{
    ValueSearch *search = worker->search;
    uint64_t itemset_count = search->itemset_count += worker->pending_itemset_count;
    worker->pending_itemset_count = 0;
    if (!search->sink->is_top_k)
        budget_check_result_count(search->budget, itemset_count, "itemsets");
}

/* Removes the `extensions` of `prefix` without a selected item, and returns the number left. */
static uint32_t retain_selected_extensions(const uint8_t *selector_flags, Itemset prefix,
                                           ValuedExtension *extensions, uint32_t extension_count)
{
    if (combine_item_flags(selector_flags, prefix.items, prefix.size) != 0)
        return extension_count;
    uint32_t retained_count = 0;
    for (uint32_t i = 0; i < extension_count; i++) {
        if (selector_flags[extensions[i].item] != 0)
            extensions[retained_count++] = extensions[i];
    }
    return retained_count;
}

void value_worker_add_itemsets(ValueWorker *worker, Itemset prefix, ValuedExtension *extensions,
                               uint32_t extension_count)
{
    ValueSink *sink = worker->search->sink;
    if (worker->search->selector_flags != nullptr)
        extension_count = retain_selected_extensions(worker->search->selector_flags, prefix,
                                                     extensions, extension_count);
    if (extension_count == 0)
        return;
    sink->add_itemsets(sink, worker->index, prefix, extensions, extension_count);
    worker->pending_itemset_count += extension_count;
    if (worker->pending_itemset_count >= ITEMSETS_PER_LIMIT_CHECK)
        flush_itemset_count(worker);
}

void value_worker_clear(ValueWorker *worker)
{
    flush_itemset_count(worker);
    arena_clear(&worker->arena);
}

bool value_node_select_columns(ValueNode *node, ValueWorker *worker)
{
    const ValueSearch *search = worker->search;
    ColumnList list = {arena_alloc(&worker->arena, node->column_count, sizeof(uint32_t)), 0};
    uint32_t occurring_count = 0;
    for (uint32_t column = 0; list.columns != nullptr && column < node->column_count; column++) {
        list.columns[list.length] = column;
        list.length += value_search_is_viable(search, &node->totals[column]);
        occurring_count += node->totals[column].count > 0;
    }
    uint32_t depth = node->prefix.size;
    if (list.length == 0 || depth + list.length < search->sizes.min ||
        (depth < search->required_count &&
         node->items[list.columns[0]] != search->required_items[depth]))
        list.length = 0;
    node->viable_columns = list;
    return list.length >= MIN_REFINED_COLUMNS && depth + 1 < search->sizes.max &&
           list.length <= occurring_count - occurring_count / 5;
}

void value_node_write_itemsets(const ValueNode *node, ValueWorker *worker)
{
    const ValueSearch *search = worker->search;
    uint32_t size = node->prefix.size + 1;
    uint32_t member_count = size <= search->required_count ? MIN(node->viable_columns.length, 1)
                                                           : node->viable_columns.length;
    if (size < MAX(search->sizes.min, search->required_count))
        return;
    ValuedExtension *extensions = arena_alloc(&worker->arena, member_count, sizeof *extensions);
    int64_t min_value = value_search_get_minimum(search);
    uint32_t extension_count = 0;
    for (uint32_t i = 0; extensions != nullptr && i < member_count; i++) {
        uint32_t column = node->viable_columns.columns[i];
        const ColumnTotals *totals = &node->totals[column];
        extensions[extension_count] =
            (ValuedExtension){node->items[column], (uint32_t)totals->count, totals->value};
        extension_count += totals->value >= min_value;
    }
    value_worker_add_itemsets(worker, node->prefix, extensions, extension_count);
}

bool value_node_is_expandable(const ValueNode *node, uint32_t index, const ValueSearch *search)
{
    uint32_t size = node->prefix.size + 1;
    uint32_t later_count = node->viable_columns.length - index - 1;
    return later_count > 0 && size < search->sizes.max && size + later_count >= search->sizes.min &&
           (index == 0 || size > search->required_count) &&
           node->totals[node->viable_columns.columns[index]].subtree_bound >=
               value_search_get_minimum(search);
}

void value_node_filter_columns(const ValueNode *node, ColumnList *list, const ValueSearch *search)
{
    uint32_t length = 0;
    for (uint32_t i = 0; i < list->length; i++) {
        list->columns[length] = list->columns[i];
        length += value_search_is_viable(search, &node->totals[list->columns[i]]);
    }
    list->length = length;
}

bool value_node_init_child(ValueNode *child, const ValueNode *parent, uint32_t column,
                           ColumnList retained_columns, Arena *arena)
{
    uint32_t prefix_size = parent->prefix.size + (column != VALUE_NO_COLUMN);
    uint32_t *prefix =
        arena_alloc(arena, (size_t)prefix_size + retained_columns.length, sizeof *prefix);
    if (prefix == nullptr)
        return false;
    uint32_t *items = prefix + prefix_size;
    for (uint32_t i = 0; i < parent->prefix.size; i++)
        prefix[i] = parent->prefix.items[i];
    if (column != VALUE_NO_COLUMN)
        items[-1] = parent->items[column];
    for (uint32_t i = 0; i < retained_columns.length; i++)
        items[i] = parent->items[retained_columns.columns[i]];
    *child = (ValueNode){{prefix, prefix_size, 0}, items, .column_count = retained_columns.length};
    return true;
}
