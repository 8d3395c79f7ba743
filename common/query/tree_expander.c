/*
 * Each itemset is derived from an earlier one by inserting one item into a sorted array. The
 * insertion is a branch-free vector operation, so no itemset is sorted or merged.
 */
#include "common/query/tree_expander.h"

#include "common/base/sort.h"

enum {
    VECTOR_LANES = 4,
    /* A record with more items is expanded by tree_cursor_expand(). */
    MAX_RECORD_ITEMS = 64,
    /* The number of optional items whose subsets are expanded without recursion. */
    MAX_DOUBLING_ITEMS = 7,
    /* A batch is also flushed when its itemsets average this many items. */
    BATCH_ITEMS_PER_ITEMSET = 16,
    /* Every sorted array is preceded and followed by this value, which exceeds all item ids. */
    DELIMITER = INT32_MAX,
};

typedef int32_t ItemVector [[gnu::vector_size(VECTOR_LANES * sizeof(int32_t))]];
typedef uint32_t UnsignedItemVector [[gnu::vector_size(sizeof(ItemVector))]];

typedef struct {
    uint32_t leading_delimiter;
    uint32_t items[MAX_RECORD_ITEMS + VECTOR_LANES + 3];
} SortedItems;

struct TreeExpander {
    TreeExpanderConfig config;
    TreeCursor cursor;

    Itemset *batch;
    size_t batch_length;
    uint32_t *batch_items; /* The items of `batch`, with a DELIMITER between itemsets. */
    uint32_t *batch_items_end;

    /* Element n has the first n fixed items of the path, and is valid up to `n_sorted_fixed`. */
    SortedItems fixed_prefixes[MAX_RECORD_ITEMS + 1];
    uint32_t n_sorted_fixed;
    /* The fixed items together with each subset of the lattice, indexed by subset. */
    SortedItems lattice_subsets[LATTICE_MAX_SETS];
    SortedItems recursion_stack[MAX_RECORD_ITEMS + 1]; /* Indexed by itemset size. */
    uint32_t optional_items[MAX_RECORD_ITEMS];         /* In ascending order. */
};

/*
 * Writes to `out` the `size` sorted `items` with `item` inserted, followed by a DELIMITER. Reads
 * and overwrites up to VECTOR_LANES further elements.
 */
static inline void insert_item(uint32_t *out, const uint32_t *items, uint32_t size, uint32_t item)
{
    ItemVector inserted_item = (ItemVector){} + (int32_t)item;
    for (uint32_t i = 0; i <= size; i += VECTOR_LANES) {
        ItemVector previous_items;
        ItemVector current_items;
        memcpy(&previous_items, items + i - 1, sizeof previous_items);
        memcpy(&current_items, items + i, sizeof current_items);
        /* Adding 1 wraps the leading DELIMITER to the smallest value. */
        ItemVector is_after = (ItemVector)((UnsignedItemVector)previous_items + 1) > inserted_item;
        ItemVector is_before = current_items < inserted_item;
        ItemVector merged_items = inserted_item ^ ((previous_items ^ inserted_item) & is_after) ^
                                  ((current_items ^ inserted_item) & is_before);
        memcpy(out + i, &merged_items, sizeof merged_items);
    }
    out[size + 1] = DELIMITER;
}

void tree_expander_flush(TreeExpander *expander)
{
    if (expander->batch_length > 0 && !budget_is_stopped(expander->config.budget))
        expander->config.consume_batch(expander->config.context, expander->batch,
                                       expander->batch_length);
    expander->batch_length = 0;
    expander->batch_items_end = expander->batch_items + 1;
}

static inline void flush_if_full(TreeExpander *expander)
{
    size_t batch_size = expander->config.batch_size;
    if (G_UNLIKELY(expander->batch_length >= batch_size ||
                   (size_t)(expander->batch_items_end - expander->batch_items) >=
                       batch_size * BATCH_ITEMS_PER_ITEMSET))
        tree_expander_flush(expander);
}

/*
 * Adds to the batch `base` together with each subset of the last `n_optional` optional items. For
 * each optional item, the itemsets added so far are repeated with that item inserted.
 */
static inline void add_all_subsets(TreeExpander *expander, Itemset base, uint32_t n_optional)
{
    Itemset *itemsets = expander->batch + expander->batch_length;
    uint32_t *out = expander->batch_items_end;
    for (uint32_t i = 0; i <= base.size; i += VECTOR_LANES)
        memcpy(out + i, base.items + i, sizeof(ItemVector));
    itemsets[0] = (Itemset){out, base.size, base.count};
    out += base.size + 1;
    size_t n_itemsets = 1;
    for (uint32_t i = 1; i <= n_optional; i++, n_itemsets *= 2) {
        uint32_t item = expander->optional_items[expander->cursor.n_optional_items - i];
        for (size_t source = 0; source < n_itemsets; source++) {
            uint32_t size = itemsets[source].size;
            insert_item(out, itemsets[source].items, size, item);
            itemsets[n_itemsets + source] = (Itemset){out, size + 1, base.count};
            out += size + 2;
        }
    }
    expander->batch_length += n_itemsets;
    expander->batch_items_end = out;
    flush_if_full(expander);
}

/*
 * Adds the itemsets within `sizes` that consist of `base` and a subset of the last `n_optional`
 * optional items. `base.size` must not exceed `sizes.max`.
 */
static void add_subsets(TreeExpander *expander, Itemset base, uint32_t n_optional, SizeRange sizes)
{
    uint32_t n_covered = 0;
    if (base.size >= sizes.min) {
        n_covered = MIN(MIN(n_optional, MAX_DOUBLING_ITEMS), sizes.max - base.size);
        add_all_subsets(expander, base, n_covered);
    } else {
        n_covered = sizes.min - base.size - 1;
    }
    if (base.size == sizes.max || budget_is_stopped(expander->config.budget))
        return;
    uint32_t *items = expander->recursion_stack[base.size + 1].items;
    for (uint32_t n_remaining = n_covered; n_remaining < n_optional; n_remaining++) {
        insert_item(items, base.items, base.size,
                    expander->optional_items[expander->cursor.n_optional_items - 1 - n_remaining]);
        add_subsets(expander, (Itemset){items, base.size + 1, base.count}, n_remaining, sizes);
    }
}

/* Returns the sizes at which itemsets with `count` are expanded. The range may be empty. */
static inline SizeRange get_sizes_for_count(const TreeExpanderConfig *config, uint32_t count)
{
    uint64_t first_key =
        MAX(rank_key_from_itemset(count, config->sizes.min), config->interval.first_key);
    uint64_t last_key =
        MIN(rank_key_from_itemset(count, config->sizes.max), config->interval.last_key);
    return first_key <= last_key ? (SizeRange){(uint32_t)first_key, (uint32_t)last_key}
                                 : (SizeRange){1, 0};
}

/* Returns the mask of the current record's subsets that yield at least one itemset. */
static inline uint64_t select_subsets(const TreeExpander *expander)
{
    const TreeCursor *cursor = &expander->cursor;
    const TreeExpanderConfig *config = &expander->config;
    uint64_t selected_mask = 0;
    for (uint64_t mask = cursor->subset_mask; mask != 0; mask &= mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(mask);
        uint32_t size = cursor->n_fixed + lattice_count_items(subset);
        uint64_t first_key =
            rank_key_from_itemset(cursor->counts[subset], MAX(size, config->sizes.min));
        uint64_t last_key = rank_key_from_itemset(
            cursor->counts[subset], MIN(size + cursor->n_optional_items, config->sizes.max));
        selected_mask |= (uint64_t)(MAX(first_key, config->interval.first_key) <=
                                    MIN(last_key, config->interval.last_key))
                         << subset;
    }
    return selected_mask;
}

static inline const uint32_t *get_subset_items(const TreeExpander *expander, unsigned subset)
{
    return subset == 0 ? expander->fixed_prefixes[expander->cursor.n_fixed].items
                       : expander->lattice_subsets[subset].items;
}

/* Sorts the optional items, the fixed items, and the lattice subsets in `selected_mask`. */
static inline void sort_record(TreeExpander *expander, uint64_t selected_mask)
{
    const TreeCursor *cursor = &expander->cursor;
    for (uint32_t i = 0; i < cursor->n_optional_items; i++)
        expander->optional_items[i] = cursor->optional_items[i];
    sort_with_insertion_sort(expander->optional_items, cursor->n_optional_items);
    for (uint32_t i = expander->n_sorted_fixed; i < cursor->n_fixed; i++)
        insert_item(expander->fixed_prefixes[i + 1].items, expander->fixed_prefixes[i].items, i,
                    cursor->fixed_items[i]);
    expander->n_sorted_fixed = cursor->n_fixed;
    /* A subset is derived from the subset without its last item, which is therefore needed too. */
    for (uint32_t item = cursor->n_lattice_items; item-- > 0;)
        selected_mask |= selected_mask >> (1U << item) & ((UINT64_C(1) << (1U << item)) - 1);
    for (uint64_t mask = selected_mask & ~UINT64_C(1); mask != 0; mask &= mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(mask);
        unsigned last_item = g_bit_storage(subset) - 1;
        insert_item(expander->lattice_subsets[subset].items,
                    get_subset_items(expander, subset ^ 1U << last_item),
                    cursor->n_fixed + lattice_count_items(subset) - 1,
                    cursor->lattice_items[last_item]);
    }
}

static bool add_long_itemset(void *context, const uint32_t *items, uint32_t size, uint32_t count)
{
    TreeExpander *expander = context;
    SizeRange sizes = get_sizes_for_count(&expander->config, count);
    if (size >= sizes.min && size <= sizes.max) {
        uint32_t *out = memcpy(expander->batch_items_end, items, size * sizeof *items);
        out[size] = DELIMITER;
        expander->batch[expander->batch_length++] = (Itemset){out, size, count};
        expander->batch_items_end += size + 1;
        flush_if_full(expander);
    }
    return size <= sizes.max && !budget_is_stopped(expander->config.budget);
}

static inline void expand_record(TreeExpander *expander)
{
    TreeCursor *cursor = &expander->cursor;
    expander->n_sorted_fixed = MIN(expander->n_sorted_fixed, cursor->n_inherited_items);
    uint64_t selected_mask = select_subsets(expander);
    if (selected_mask == 0)
        return;
    if (cursor->n_fixed + cursor->n_lattice_items + cursor->n_optional_items > MAX_RECORD_ITEMS) {
        tree_cursor_expand(cursor, expander->config.sizes, add_long_itemset, expander);
        return;
    }
    sort_record(expander, selected_mask);
    for (uint64_t mask = selected_mask; mask != 0; mask &= mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(mask);
        Itemset base = {get_subset_items(expander, subset),
                        cursor->n_fixed + lattice_count_items(subset), cursor->counts[subset]};
        if (cursor->n_optional_items == 0)
            add_all_subsets(expander, base, 0);
        else
            add_subsets(expander, base, cursor->n_optional_items,
                        get_sizes_for_count(&expander->config, base.count));
    }
}

void tree_expander_add_block(TreeExpander *expander, const uint8_t *block, size_t size)
{
    tree_cursor_start(&expander->cursor, block, size);
    while (!budget_is_stopped(expander->config.budget) && tree_cursor_next(&expander->cursor))
        expand_record(expander);
}

TreeExpander *tree_expander_new(const TreeExpanderConfig *config)
{
    TreeExpander *expander = g_new0(TreeExpander, 1);
    expander->config = *config;
    expander->config.sizes.min = MAX(config->sizes.min, 1);
    tree_cursor_init(&expander->cursor, config->n_items, config->budget);
    /* A batch that is not yet full has room for one doubling step or one long itemset. */
    static_assert(1 << MAX_DOUBLING_ITEMS == TREE_EXPANDER_MAX_EXCESS);
    size_t item_capacity = config->batch_size * BATCH_ITEMS_PER_ITEMSET + config->n_items +
                           TREE_EXPANDER_MAX_EXCESS * sizeof(SortedItems) / sizeof(uint32_t);
    expander->batch = budget_alloc(config->budget, config->batch_size + TREE_EXPANDER_MAX_EXCESS,
                                   sizeof(Itemset));
    expander->batch_items = budget_alloc(config->budget, item_capacity, sizeof(uint32_t));
    if (expander->batch_items != nullptr) {
        expander->batch_items[0] = DELIMITER;
        expander->batch_items_end = expander->batch_items + 1;
    }
    for (size_t i = 0; i <= MAX_RECORD_ITEMS; i++)
        expander->fixed_prefixes[i] = expander->recursion_stack[i] =
            (SortedItems){DELIMITER, {DELIMITER}};
    for (size_t i = 0; i < LATTICE_MAX_SETS; i++)
        expander->lattice_subsets[i].leading_delimiter = DELIMITER;
    return expander;
}

void tree_expander_free(TreeExpander *expander)
{
    if (expander == nullptr)
        return;
    tree_cursor_clear(&expander->cursor);
    budget_free(expander->batch);
    budget_free(expander->batch_items);
    g_free(expander);
}
