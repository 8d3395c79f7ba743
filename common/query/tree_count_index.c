#include "common/query/tree_count_index.h"

#include <inttypes.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/query/tree_cursor.h"

enum { INSERTION_BATCH_SIZE = 64, MAX_ATTEMPTS = 16 };

/* Insertions are batched, so that their slots can be prefetched. */
typedef struct {
    TreeCountIndex *index;
    size_t n_free_slots;
    bool has_collision; /* Whether two itemsets have the same slot and fingerprint. */
    unsigned n_pending;
    uint64_t pending_hashes[INSERTION_BATCH_SIZE];
    uint32_t pending_counts[INSERTION_BATCH_SIZE];
} IndexBuilder;

static void flush_insertions(IndexBuilder *builder)
{
    /* One slot always remains free, so that a lookup terminates. */
    for (unsigned i = 0; i < builder->n_pending && builder->n_free_slots > 1; i++) {
        uint64_t hash = builder->pending_hashes[i];
        CountSlot *slot = tree_count_index_find(builder->index, hash);
        bool is_free = slot->fingerprint == 0;
        *slot = (CountSlot){(uint32_t)hash | 1, builder->pending_counts[i]};
        builder->has_collision |= !is_free;
        builder->n_free_slots -= is_free;
    }
    builder->n_pending = 0;
}

/* Adds the itemset with `hash`, and its extensions by up to `max_added_items` optional items. */
static void add_itemsets(IndexBuilder *builder, uint64_t hash, uint32_t count,
                         const uint32_t *optional_items, uint32_t n_optional_items,
                         uint32_t max_added_items)
{
    __builtin_prefetch(tree_count_index_get_home_slot(builder->index, hash), 1);
    builder->pending_hashes[builder->n_pending] = hash;
    builder->pending_counts[builder->n_pending++] = count;
    if (builder->n_pending == INSERTION_BATCH_SIZE)
        flush_insertions(builder);
    for (uint32_t i = 0; i < n_optional_items && max_added_items > 0; i++)
        add_itemsets(builder, hash + builder->index->item_hashes[optional_items[i]], count,
                     optional_items, i, max_added_items - 1);
}

static void add_record(IndexBuilder *builder, const TreeCursor *cursor, uint32_t max_size)
{
    uint64_t fixed_hash =
        tree_count_index_hash(builder->index, cursor->fixed_items, cursor->n_fixed);
    for (uint64_t mask = cursor->subset_mask; mask != 0; mask &= mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(mask);
        uint64_t hash = fixed_hash;
        uint32_t size = cursor->n_fixed;
        for (unsigned bits = subset; bits != 0; bits &= bits - 1, size++)
            hash += builder->index->item_hashes[cursor->lattice_items[__builtin_ctz(bits)]];
        if (size <= max_size)
            add_itemsets(builder, hash, cursor->counts[subset], cursor->optional_items,
                         cursor->n_optional_items, max_size - size);
    }
}

/* Fills the slots of `builder->index`, using the hash function with `seed`. */
static void add_tree(IndexBuilder *builder, const Tree *tree, uint32_t n_items, unsigned seed)
{
    TreeCursor cursor;
    bool is_allocated = tree_cursor_init(&cursor, n_items, tree->budget);
    for (uint32_t item = 0; is_allocated && item < n_items; item++)
        builder->index->item_hashes[item] = XXH3_64bits_withSeed(&item, sizeof item, seed);
    for (size_t i = 0; i < tree->n_blocks && !budget_is_stopped(tree->budget); i++) {
        tree_cursor_start(&cursor, tree->blocks[i].data, tree->blocks[i].size);
        while (tree_cursor_next(&cursor))
            add_record(builder, &cursor, tree->sizes.max);
        flush_insertions(builder);
    }
    tree_cursor_clear(&cursor);
}

bool tree_count_index_init(TreeCountIndex *index, const Tree *tree, uint32_t n_items)
{
    index->n_slots = tree->n_itemsets * TREE_COUNT_INDEX_BYTES_PER_ITEMSET / sizeof(CountSlot) + 4;
    index->item_hashes = budget_alloc(tree->budget, n_items, sizeof *index->item_hashes);
    index->item_counts = budget_alloc(tree->budget, n_items, sizeof *index->item_counts);
    /* A collision occurs about once in a billion itemsets, and another seed resolves it. */
    for (unsigned seed = 0; seed < MAX_ATTEMPTS && !budget_is_stopped(tree->budget); seed++) {
        budget_free(index->slots);
        index->slots = budget_alloc0(tree->budget, index->n_slots, sizeof *index->slots);
        IndexBuilder builder = {index, .n_free_slots = index->n_slots};
        add_tree(&builder, tree, n_items, seed);
        if (budget_is_stopped(tree->budget) || builder.n_free_slots <= 1 || builder.has_collision)
            continue;
        for (uint32_t item = 0; item < n_items; item++)
            index->item_counts[item] =
                tree_count_index_find(index, index->item_hashes[item])->count;
        return true;
    }
    return budget_stop(tree->budget,
                       g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                   "cannot index the counts of %" PRIu64 " itemsets; raise "
                                   "--min-support or --min-count, or set --max-size",
                                   tree->n_itemsets));
}

void tree_count_index_clear(TreeCountIndex *index)
{
    budget_free(index->item_hashes);
    budget_free(index->item_counts);
    budget_free(index->slots);
}
