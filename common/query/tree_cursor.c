#include "common/query/tree_cursor.h"

#include "common/base/error.h"
#include "common/base/short_varint.h"
#include "common/base/sort.h"

enum { SCRATCH_LIST_COUNT = 5 };

static size_t get_list_capacity(const TreeCursor *cursor)
{
    return (size_t)cursor->n_items + LATTICE_MAX_ITEMS + 1;
}

bool tree_cursor_init(TreeCursor *cursor, uint32_t n_items, Budget *budget)
{
    *cursor = (TreeCursor){.budget = budget, .n_items = n_items};
    cursor->fixed_items = budget_alloc(budget, get_list_capacity(cursor), sizeof(uint32_t));
    cursor->optional_items = budget_alloc(budget, get_list_capacity(cursor), sizeof(uint32_t));
    cursor->scratch =
        budget_alloc(budget, get_list_capacity(cursor), SCRATCH_LIST_COUNT * sizeof(uint32_t));
    cursor->levels = budget_alloc(budget, get_list_capacity(cursor), sizeof(TreeLevel));
    if (cursor->levels != nullptr)
        cursor->levels[0] = (TreeLevel){0};
    return !budget_is_stopped(budget);
}

void tree_cursor_clear(TreeCursor *cursor)
{
    budget_free(cursor->fixed_items);
    budget_free(cursor->optional_items);
    budget_free(cursor->scratch);
    budget_free(cursor->levels);
}

static inline void read_items(ByteReader *in, uint32_t *items, uint32_t count, uint32_t n_items)
{
    for (uint32_t i = 0; i < count; i++) {
        uint64_t item = short_varint_read(in);
        if (G_UNLIKELY(item >= n_items))
            byte_reader_set_failed(in);
        items[i] = (uint32_t)item;
    }
}

static inline void read_lattice(TreeCursor *cursor, ByteReader *in)
{
    cursor->n_lattice_items = byte_reader_read_bounded(in, LATTICE_MAX_ITEMS);
    read_items(in, cursor->lattice_items, cursor->n_lattice_items, cursor->n_items);
    cursor->subset_mask =
        byte_reader_read_varint(in) & (UINT64_MAX >> (64 - (1 << cursor->n_lattice_items)));
    for (uint64_t remaining_mask = cursor->subset_mask; remaining_mask != 0;
         remaining_mask &= remaining_mask - 1)
        cursor->counts[__builtin_ctzll(remaining_mask)] = (uint32_t)byte_reader_read_varint(in);
}

static inline void read_node(TreeCursor *cursor, ByteReader *in, bool is_single_item)
{
    uint32_t max_items = cursor->n_items - cursor->n_fixed - cursor->n_optional_items;
    uint32_t n_fixed = is_single_item ? 1 : byte_reader_read_bounded(in, max_items);
    uint32_t n_optional_items =
        is_single_item ? 0 : byte_reader_read_bounded(in, max_items - n_fixed);
    if (n_fixed > max_items || cursor->depth > cursor->n_items) {
        byte_reader_set_failed(in);
        return;
    }
    read_items(in, cursor->fixed_items + cursor->n_fixed, n_fixed, cursor->n_items);
    read_items(in, cursor->optional_items + cursor->n_optional_items, n_optional_items,
               cursor->n_items);
    cursor->n_fixed += n_fixed;
    cursor->n_optional_items += n_optional_items;
    cursor->levels[++cursor->depth] = (TreeLevel){cursor->n_fixed, cursor->n_optional_items};
    cursor->n_lattice_items = 0;
    cursor->counts[0] = (uint32_t)byte_reader_read_varint(in);
    cursor->subset_mask = cursor->counts[0] != 0;
}

[[gnu::cold, gnu::noinline]] static bool report_malformed_block(const TreeCursor *cursor)
{
    GError *error = nullptr;
    byte_reader_check_complete(&cursor->reader, &error, ERROR_PROTOCOL,
                               "block of a serialized result");
    return budget_stop(cursor->budget, error);
}

bool tree_cursor_next(TreeCursor *cursor)
{
    /*
     * Copy the reader to a local variable, so that the compiler can hold its fields in registers.
     */
    ByteReader in = cursor->reader;
    if (byte_reader_get_remaining(&in) == 0)
        return false;
    uint32_t header =
        byte_reader_read_bounded(&in, (uint64_t)cursor->depth * N_TREE_RECORD_TYPES + TREE_LATTICE);
    cursor->depth = header / N_TREE_RECORD_TYPES;
    cursor->n_inherited_items = cursor->n_fixed = cursor->levels[cursor->depth].n_fixed;
    cursor->n_optional_items = cursor->levels[cursor->depth].n_optional_items;
    if (header % N_TREE_RECORD_TYPES == TREE_LATTICE)
        read_lattice(cursor, &in);
    else
        read_node(cursor, &in, header % N_TREE_RECORD_TYPES == TREE_ITEM);
    cursor->reader = in;
    return !in.has_failed || report_malformed_block(cursor);
}

typedef struct {
    const uint32_t *base_items, *optional_items; /* Both arrays are sorted by ascending item id. */
    uint32_t n_base_items, n_optional_items;
    uint32_t *combination, *merged_items;
    uint32_t count;
    ItemsetVisitor visit;
    void *context;
} ItemsetExpansion;

static bool visit_combination(const ItemsetExpansion *expansion, uint32_t combination_size)
{
    uint32_t size = 0;
    uint32_t base_index = 0;
    for (uint32_t i = 0; i < combination_size; i++) {
        uint32_t item = expansion->optional_items[expansion->combination[i]];
        while (base_index < expansion->n_base_items && expansion->base_items[base_index] < item)
            expansion->merged_items[size++] = expansion->base_items[base_index++];
        expansion->merged_items[size++] = item;
    }
    while (base_index < expansion->n_base_items)
        expansion->merged_items[size++] = expansion->base_items[base_index++];
    return expansion->visit(expansion->context, expansion->merged_items, size, expansion->count);
}

/*
 * Visits each itemset made of `expansion->base_items` and `combination_size` optional items, in
 * lexicographic order.
 */
static bool visit_combinations(const ItemsetExpansion *expansion, uint32_t combination_size)
{
    if (combination_size == 0)
        return expansion->visit(expansion->context, expansion->base_items, expansion->n_base_items,
                                expansion->count);
    for (uint32_t i = 0; i < combination_size; i++)
        expansion->combination[i] = i;
    while (visit_combination(expansion, combination_size)) {
        uint32_t position = combination_size;
        while (position > 0 && expansion->combination[position - 1] ==
                                   expansion->n_optional_items - (combination_size - position) - 1)
            position--;
        if (position == 0)
            return true;
        for (expansion->combination[position - 1]++; position < combination_size; position++)
            expansion->combination[position] = expansion->combination[position - 1] + 1;
    }
    return false;
}

void tree_cursor_expand(TreeCursor *cursor, SizeRange sizes, ItemsetVisitor visit, void *context)
{
    if (cursor->subset_mask == 0)
        return;
    size_t capacity = get_list_capacity(cursor);
    uint32_t *fixed_items =
        memcpy(cursor->scratch, cursor->fixed_items, cursor->n_fixed * sizeof *fixed_items);
    uint32_t *optional_items = memcpy(fixed_items + capacity, cursor->optional_items,
                                      cursor->n_optional_items * sizeof *fixed_items);
    uint32_t *base_items = optional_items + capacity;
    sort_uint32_array(fixed_items, cursor->n_fixed);
    sort_uint32_array(optional_items, cursor->n_optional_items);
    ItemsetExpansion expansion = {base_items,
                                  optional_items,
                                  0,
                                  cursor->n_optional_items,
                                  base_items + capacity,
                                  base_items + 2 * capacity,
                                  0,
                                  visit,
                                  context};

    for (uint64_t remaining_mask = cursor->subset_mask; remaining_mask != 0;
         remaining_mask &= remaining_mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(remaining_mask);
        expansion.count = cursor->counts[subset];
        expansion.n_base_items = cursor->n_fixed;
        memcpy(base_items, fixed_items, expansion.n_base_items * sizeof *base_items);
        for (; subset != 0; subset &= subset - 1)
            base_items[expansion.n_base_items++] = cursor->lattice_items[__builtin_ctz(subset)];
        sort_with_insertion_sort(base_items, expansion.n_base_items);
        uint32_t optional_count = MAX(sizes.min, expansion.n_base_items) - expansion.n_base_items;
        while (optional_count <= expansion.n_optional_items &&
               expansion.n_base_items + optional_count <= sizes.max &&
               visit_combinations(&expansion, optional_count))
            optional_count++;
    }
}
