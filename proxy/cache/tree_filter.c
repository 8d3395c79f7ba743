#include "proxy/cache/tree_filter.h"

#include "common/base/parallel.h"
#include "common/query/itemset_filter.h"
#include "common/query/tree_cursor.h"
#include "common/query/tree_writer.h"

enum { ITEM_REQUIRED = 1, ITEM_EXCLUDED = 2, ITEM_IN_CORE = 4 };
enum { SAMPLE_BLOCK_COUNT = 32 };

/* A node of the input tree on the current path, as represented in the output tree. */
typedef struct {
    PathNode node;
    bool is_pruned; /* Whether no itemset at or below this node matches. */
    uint32_t n_required;
    /* The number of fixed items that are not in SearchSpec.core_items. */
    uint32_t n_non_core_fixed;
    /*
     * The number of optional items that are not in SearchSpec.core_items. An itemset may contain at
     * most one such item.
     */
    uint32_t n_non_core_optional;
    uint32_t n_input_optional;
} FilterLevel;

typedef struct {
    TreeCursor cursor;
    TreeWriter writer;
    /* The filter state of each node on the current path, indexed by the cursor's depth. */
    FilterLevel *levels;
    uint32_t *items, *non_core_optional_items;
} FilterWorker;

typedef struct {
    const Tree *tree;
    const SearchSpec *search;
    uint32_t n_items, n_required;
    const uint8_t *item_flags;
    TreeOutput output;
    FilterWorker *workers[PARALLEL_MAX_THREADS];
} TreeFilter;

static inline void add_fixed_item(const TreeFilter *filter, FilterLevel *level, uint32_t *items,
                                  uint32_t item)
{
    uint8_t flags = filter->item_flags[item];
    items[level->node.n_fixed++] = item;
    level->node.n_path_fixed++;
    level->n_required += flags & ITEM_REQUIRED;
    level->n_non_core_fixed += (flags & ITEM_IN_CORE) == 0;
    level->is_pruned |= (flags & ITEM_EXCLUDED) != 0 || level->n_non_core_fixed > 1;
}

static inline FilterLevel *enter_level(const TreeFilter *filter, FilterWorker *filter_worker,
                                       uint32_t depth, const uint32_t *fixed_items,
                                       uint32_t n_fixed, uint32_t n_path_optional)
{
    const FilterLevel *parent = &filter_worker->levels[depth - 1];
    FilterLevel *level = &filter_worker->levels[depth];
    level->is_pruned = parent->is_pruned;
    if (level->is_pruned)
        return level;
    *level = *parent;
    uint32_t *items =
        filter_worker->items + parent->node.n_path_fixed + parent->node.n_path_optional;
    level->node = (PathNode){.parent = depth > 1 ? &parent->node : nullptr,
                             .items = items,
                             .depth = depth - 1,
                             .n_path_fixed = parent->node.n_path_fixed,
                             .n_path_optional = parent->node.n_path_optional};
    level->n_input_optional = n_path_optional;
    tree_writer_truncate_path(&filter_worker->writer, depth - 1);
    for (uint32_t i = 0; i < n_fixed; i++)
        add_fixed_item(filter, level, items, fixed_items[i]);

    const uint32_t *optional_items = filter_worker->cursor.optional_items;
    bool is_generator_search = filter->search->kind == KIND_GENERATORS;
    for (uint32_t i = parent->n_input_optional; i < n_path_optional; i++) {
        if (filter->item_flags[optional_items[i]] & ITEM_REQUIRED) {
            add_fixed_item(filter, level, items, optional_items[i]);
            level->is_pruned |= is_generator_search;
        }
    }
    for (uint32_t i = parent->n_input_optional; i < n_path_optional && !is_generator_search; i++) {
        if (filter->item_flags[optional_items[i]] == ITEM_IN_CORE)
            items[level->node.n_fixed + level->node.n_optional_items++] = optional_items[i];
        else if (filter->item_flags[optional_items[i]] == 0)
            filter_worker->non_core_optional_items[level->n_non_core_optional++] =
                optional_items[i];
    }
    level->node.n_path_optional += level->node.n_optional_items;
    return level;
}

static inline void emit_node(const TreeFilter *filter, FilterWorker *filter_worker,
                             const FilterLevel *level, uint32_t count)
{
    if (level->is_pruned || level->n_required < filter->n_required)
        return;
    tree_writer_add_node(&filter_worker->writer, &level->node, count);
    for (uint32_t i = 0; level->n_non_core_fixed == 0 && i < level->n_non_core_optional; i++)
        tree_writer_add_leaves(&filter_worker->writer, &level->node,
                               &filter_worker->non_core_optional_items[i], &count, 1);
}

static void filter_lattice(const TreeFilter *filter, FilterWorker *filter_worker,
                           uint32_t min_count)
{
    const TreeCursor *cursor = &filter_worker->cursor;
    const FilterLevel *level = &filter_worker->levels[cursor->depth];
    if (level->is_pruned || cursor->depth == 0)
        return;
    unsigned required_mask = 0;
    unsigned excluded_mask = 0;
    uint32_t n_required = level->n_required;
    for (uint32_t i = 0; i < cursor->n_lattice_items; i++) {
        uint8_t flags = filter->item_flags[cursor->lattice_items[i]];
        n_required += flags & ITEM_REQUIRED;
        required_mask |= (unsigned)((flags & ITEM_REQUIRED) != 0) << i;
        excluded_mask |= (unsigned)((flags & ITEM_EXCLUDED) != 0) << i;
    }
    if (n_required < filter->n_required)
        return;
    uint64_t mask = 0;
    for (uint64_t remaining_bits = cursor->subset_mask; remaining_bits != 0;
         remaining_bits &= remaining_bits - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(remaining_bits);
        mask |= (uint64_t)((cursor->counts[subset] >= min_count) &
                           ((subset & (required_mask | excluded_mask)) == required_mask))
                << subset;
    }
    if (mask != 0 && filter->search->core_items == nullptr)
        tree_writer_add_lattice(&filter_worker->writer, &level->node, cursor->lattice_items,
                                cursor->n_lattice_items, mask, cursor->counts);
    /*
     * Write each lattice subset as a separate node, because the subset's items determine whether an
     * item outside SearchSpec.core_items may be added.
     */
    for (; mask != 0 && filter->search->core_items != nullptr; mask &= mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(mask);
        uint32_t items[LATTICE_MAX_ITEMS];
        uint32_t size = 0;
        for (unsigned remaining_bits = subset; remaining_bits != 0;
             remaining_bits &= remaining_bits - 1)
            items[size++] = cursor->lattice_items[__builtin_ctz(remaining_bits)];
        emit_node(filter, filter_worker,
                  enter_level(filter, filter_worker, cursor->depth + 1, items, size,
                              cursor->n_optional_items),
                  cursor->counts[subset]);
    }
}

static FilterWorker *filter_worker_new(TreeFilter *filter, unsigned worker_index)
{
    Budget *budget = filter->output.budget;
    size_t capacity = (size_t)filter->n_items + LATTICE_MAX_ITEMS + 3;
    FilterWorker *filter_worker = g_new(FilterWorker, 1);
    tree_cursor_init(&filter_worker->cursor, filter->n_items, budget);
    tree_writer_init(&filter_worker->writer, &filter->output, worker_index);
    filter_worker->items = budget_alloc(budget, capacity, sizeof *filter_worker->items);
    filter_worker->non_core_optional_items =
        budget_alloc(budget, capacity, sizeof *filter_worker->non_core_optional_items);
    filter_worker->levels = budget_alloc(budget, capacity, sizeof *filter_worker->levels);
    if (filter_worker->levels != nullptr)
        filter_worker->levels[0] = (FilterLevel){0};
    return filter_worker;
}

static void filter_worker_finish(FilterWorker *filter_worker)
{
    tree_writer_flush(&filter_worker->writer);
    tree_writer_clear(&filter_worker->writer);
    tree_cursor_clear(&filter_worker->cursor);
    budget_free(filter_worker->items);
    budget_free(filter_worker->non_core_optional_items);
    budget_free(filter_worker->levels);
    g_free(filter_worker);
}

static void filter_block(void *context, size_t index, unsigned worker_index)
{
    TreeFilter *filter = context;
    if (filter->workers[worker_index] == nullptr)
        filter->workers[worker_index] = filter_worker_new(filter, worker_index);
    if (budget_is_stopped(filter->output.budget))
        return;
    FilterWorker *filter_worker = filter->workers[worker_index];
    TreeCursor *cursor = &filter_worker->cursor;
    tree_cursor_start(cursor, filter->tree->blocks[index].data, filter->tree->blocks[index].size);
    while (tree_cursor_next(cursor)) {
        uint32_t min_count =
            atomic_load_explicit(&filter->output.sink->min_count, memory_order_relaxed);
        if (cursor->n_lattice_items > 0) {
            filter_lattice(filter, filter_worker, min_count);
            continue;
        }
        const FilterLevel *level = enter_level(
            filter, filter_worker, cursor->depth, cursor->fixed_items + cursor->n_inherited_items,
            cursor->n_fixed - cursor->n_inherited_items, cursor->n_optional_items);
        if (cursor->subset_mask != 0 && cursor->counts[0] >= min_count)
            emit_node(filter, filter_worker, level, cursor->counts[0]);
    }
}

static TreeOutput make_tree_output(const SearchSpec *search, TreeSink *sink, Budget *budget)
{
    sink->min_count = search->min_count;
    return (TreeOutput){.sink = sink,
                        .budget = budget,
                        .sizes = {MAX(search->sizes.min, 1), search->sizes.max},
                        .required_size = -1};
}

bool tree_filter_apply(const Tree *tree, const Dictionary *items, const SearchSpec *search,
                       TreeSink *sink, unsigned threads, Budget *budget, uint64_t *n_itemsets)
{
    uint32_t n_items = dictionary_get_size(items);
    budget_auto uint8_t *item_flags = budget_alloc(budget, n_items, 1);
    if (item_flags == nullptr)
        return false;
    memset(item_flags, search->core_items != nullptr ? 0 : ITEM_IN_CORE, n_items);
    itemset_filter_flag_items(item_flags, items, search->core_items, ITEM_IN_CORE);
    itemset_filter_flag_items(item_flags, items, search->required_items, ITEM_REQUIRED);
    itemset_filter_flag_items(item_flags, items, search->excluded_items, ITEM_EXCLUDED);
    item_selector_flag_items(search->selectors.excluded, items, item_flags, ITEM_EXCLUDED);
    TreeFilter filter = {.tree = tree,
                         .search = search,
                         .n_items = n_items,
                         .n_required = search->required_items != nullptr
                                           ? g_strv_length((GStrv)search->required_items)
                                           : 0,
                         .item_flags = item_flags,
                         .output = make_tree_output(search, sink, budget)};
    if (!sink->begin(sink, items, filter.output.sizes, threads))
        return false;
    parallel_for(threads, tree->n_blocks, filter_block, &filter);
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        if (filter.workers[worker] != nullptr)
            filter_worker_finish(filter.workers[worker]);
    }
    *n_itemsets = filter.output.n_itemsets;
    return !budget_is_stopped(budget) && sink->end(sink);
}

bool tree_filter_list(const ItemsetList *list, const Dictionary *items, const SearchSpec *search,
                      TreeSink *sink, Budget *budget, uint64_t *n_itemsets)
{
    TreeOutput output = make_tree_output(search, sink, budget);
    if (!sink->begin(sink, items, output.sizes, 1))
        return false;
    TreeWriter writer;
    tree_writer_init(&writer, &output, 0);
    for (size_t i = 0; i < list->length; i++) {
        const Itemset *set = &list->sets[i];
        PathNode node = {.items = set->items, .n_fixed = set->size, .n_path_fixed = set->size};
        tree_writer_truncate_path(&writer, 0);
        if (set->count >= search->min_count)
            tree_writer_add_node(&writer, &node, set->count);
    }
    tree_writer_flush(&writer);
    tree_writer_clear(&writer);
    *n_itemsets = output.n_itemsets;
    return !budget_is_stopped(budget) && sink->end(sink);
}

double tree_filter_estimate_fraction(const Tree *tree, uint32_t n_items, uint32_t min_count,
                                     Budget *budget)
{
    uint64_t n_sampled_itemsets = 1;
    uint64_t n_frequent_itemsets = 0;
    TreeCursor cursor;
    bool ok = tree_cursor_init(&cursor, n_items, budget);
    for (size_t i = 0; ok && i < tree->n_blocks; i += tree->n_blocks / SAMPLE_BLOCK_COUNT + 1) {
        tree_cursor_start(&cursor, tree->blocks[i].data, tree->blocks[i].size);
        while (tree_cursor_next(&cursor)) {
            for (uint64_t remaining_bits = cursor.subset_mask; remaining_bits != 0;
                 remaining_bits &= remaining_bits - 1, n_sampled_itemsets++)
                n_frequent_itemsets += cursor.counts[__builtin_ctzll(remaining_bits)] >= min_count;
        }
    }
    tree_cursor_clear(&cursor);
    return (double)n_frequent_itemsets / (double)n_sampled_itemsets;
}
