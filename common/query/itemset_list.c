#include "common/query/itemset_list.h"

#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "common/base/sort_bits.h"
#include "common/query/tree_cursor.h"

ItemsetList *itemset_list_new(Budget *budget)
{
    ItemsetList *list = g_new0(ItemsetList, 1);
    list->arena.budget = budget_ref(budget);
    return list;
}

void itemset_list_free(ItemsetList *list)
{
    if (list == nullptr)
        return;
    budget_free(list->sets);
    arena_clear(&list->arena);
    budget_unref(list->arena.budget);
    g_free(list);
}

static bool reserve_itemsets(ItemsetList *list, size_t added_count)
{
    /*
     * Itemset indexes are 32-bit, so a longer list requests SIZE_MAX, which makes the allocation
     * fail.
     */
    size_t required_capacity =
        list->length + added_count < UINT32_MAX ? list->length + added_count : SIZE_MAX;
    return required_capacity < list->capacity ||
           budget_grow(list->arena.budget, &list->sets, &list->capacity, required_capacity,
                       sizeof(Itemset));
}

bool itemset_list_add(ItemsetList *list, const uint32_t *items, uint32_t size, uint32_t count)
{
    uint32_t *copy = arena_alloc(&list->arena, size, sizeof *copy);
    if (copy == nullptr || !reserve_itemsets(list, 1))
        return false;
    memcpy(copy, items, size * sizeof *copy);
    list->sets[list->length++] = (Itemset){copy, size, count};
    return true;
}

void itemset_list_read(ItemsetList *list, ByteReader *in, uint32_t n_items, uint32_t max_size)
{
    uint32_t size = byte_reader_read_bounded(in, MIN(n_items, max_size));
    uint32_t *items = arena_alloc(&list->arena, size, sizeof *items);
    if (size == 0 || items == nullptr || !reserve_itemsets(list, 1)) {
        byte_reader_set_failed(in);
        return;
    }
    for (uint32_t i = 0; i < size; i++) {
        items[i] = byte_reader_read_bounded(in, n_items - 1);
        if (i > 0 && items[i] <= items[i - 1])
            byte_reader_set_failed(in);
    }
    list->sets[list->length++] = (Itemset){items, size, 0};
}

void itemset_write(const Itemset *itemset, Buffer *out)
{
    uint8_t *cursor = buffer_reserve(out, ((size_t)itemset->size + 1) * VARINT_MAX_BYTES);
    if (cursor == nullptr)
        return;
    cursor = varint_encode(cursor, itemset->size);
    for (uint32_t i = 0; i < itemset->size; i++)
        cursor = varint_encode(cursor, itemset->items[i]);
    buffer_commit(out, cursor);
}

bool itemset_list_append_all(ItemsetList *list, ItemsetList *source)
{
    if (source->length == 0)
        return true;
    if (!reserve_itemsets(list, source->length))
        return false;
    memcpy(list->sets + list->length, source->sets, source->length * sizeof(Itemset));
    list->length += source->length;
    source->length = 0;
    arena_adopt_chunks(&list->arena, &source->arena);
    return true;
}

typedef struct {
    const Tree *tree;
    uint32_t n_items;
    ItemsetList *lists[PARALLEL_MAX_THREADS];
    TreeCursor *cursors[PARALLEL_MAX_THREADS];
} TreeExpansion;

static bool append_itemset(void *list, const uint32_t *items, uint32_t size, uint32_t count)
{
    return itemset_list_add(list, items, size, count);
}

static void expand_block(void *context, size_t index, unsigned worker)
{
    TreeExpansion *expansion = context;
    const Tree *tree = expansion->tree;
    if (expansion->lists[worker] == nullptr) {
        expansion->lists[worker] = itemset_list_new(tree->budget);
        expansion->cursors[worker] = g_new(TreeCursor, 1);
        tree_cursor_init(expansion->cursors[worker], expansion->n_items, tree->budget);
    }
    TreeCursor *cursor = expansion->cursors[worker];
    tree_cursor_start(cursor, tree->blocks[index].data, tree->blocks[index].size);
    while (!budget_is_stopped(tree->budget) && tree_cursor_next(cursor))
        tree_cursor_expand(cursor, tree->sizes, append_itemset, expansion->lists[worker]);
}

ItemsetList *itemset_list_from_tree(const Tree *tree, const Dictionary *items, unsigned n_threads)
{
    TreeExpansion expansion = {.tree = tree, .n_items = dictionary_get_size(items)};
    parallel_for(n_threads, tree->n_blocks, expand_block, &expansion);
    g_autoptr(ItemsetList) merged_list = nullptr;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        g_autoptr(ItemsetList) worker_list = expansion.lists[worker];
        if (worker_list == nullptr)
            continue;
        tree_cursor_clear(expansion.cursors[worker]);
        g_free(expansion.cursors[worker]);
        if (merged_list == nullptr)
            merged_list = g_steal_pointer(&worker_list);
        else
            itemset_list_append_all(merged_list, worker_list);
    }
    if (budget_is_stopped(tree->budget))
        return nullptr;
    return merged_list != nullptr ? g_steal_pointer(&merged_list) : itemset_list_new(tree->budget);
}

int itemset_compare(const Itemset *a, const Itemset *b)
{
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    for (uint32_t i = 0; i < a->size; i++) {
        if (a->items[i] != b->items[i])
            return a->items[i] < b->items[i] ? -1 : 1;
    }
    return 0;
}

bool itemset_get_text_key(const Itemset *first, const Itemset *second, uint32_t n_items,
                          uint32_t depth, uint64_t *key)
{
    /*
     * Each item is encoded as the digit id + 1, so that the 0 digit after `first` sorts an item
     * list before any longer list that starts with the same items.
     */
    unsigned bits_per_digit = g_bit_storage(n_items);
    size_t digits_per_key = 64 / bits_per_digit;
    size_t start = depth * digits_per_key;
    size_t length = first->size + (second != nullptr ? (size_t)second->size + 1 : 0);
    *key = 0;
    for (size_t position = start; position < MIN(start + digits_per_key, length); position++) {
        uint64_t digit = 0;
        if (position < first->size)
            digit = first->items[position] + 1;
        else if (position > first->size && second != nullptr)
            digit = second->items[position - first->size - 1] + 1;
        *key |= digit << (64 - bits_per_digit * (position - start + 1));
    }
    return start < length;
}

bool itemset_get_rank_key(const Itemset *itemset, uint32_t n_items, uint32_t depth, uint64_t *key)
{
    if (depth >= ITEMSET_PACKED_KEYS)
        return itemset_get_text_key(itemset, nullptr, n_items, depth - ITEMSET_PACKED_KEYS, key);
    SortBits bits = sort_bits_from_depth(depth);
    sort_bits_add_descending(&bits, itemset->count);
    sort_bits_add_gamma(&bits, itemset->size + 1);
    sort_bits_add_list(&bits, itemset->items, itemset->size);
    *key = bits.key;
    return true;
}

typedef struct {
    const Itemset *sets;
    uint32_t n_items;
} RankContext;

static bool get_rank_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    const RankContext *rank_context = context;
    return itemset_get_rank_key(&rank_context->sets[element], rank_context->n_items, depth, key);
}

bool itemset_list_rank(ItemsetList *list, uint32_t n_items, size_t max_count, unsigned n_threads)
{
    Budget *budget = list->arena.budget;
    RankContext rank_context = {list->sets, n_items};
    budget_auto uint32_t *permutation =
        sort_compute_permutation(list->length, get_rank_key, &rank_context, n_threads, budget);
    size_t retained_count = max_count > 0 ? MIN(max_count, list->length) : list->length;
    if (permutation == nullptr ||
        !sort_apply_permutation(&list->sets, sizeof(Itemset), permutation, retained_count, budget))
        return false;
    list->length = list->capacity = retained_count;
    return true;
}
