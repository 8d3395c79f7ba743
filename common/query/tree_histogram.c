#include "common/query/tree_histogram.h"

enum { INITIAL_SLOT_BITS = 8 };

static bool resize_table(TreeHistogram *histogram, unsigned slot_bits, Budget *budget)
{
    TreeHistogram resized_histogram = {
        budget_alloc0(budget, (size_t)1 << slot_bits, sizeof(HistogramBin)), slot_bits,
        histogram->n_bins};
    if (resized_histogram.slots == nullptr)
        return false;
    for (size_t i = 0; histogram->slots != nullptr && i < (size_t)1 << histogram->slot_bits; i++) {
        const HistogramBin *bin = &histogram->slots[i];
        if (bin->rank_key != 0)
            *tree_histogram_find(&resized_histogram, bin->rank_key) = *bin;
    }
    budget_free(histogram->slots);
    *histogram = resized_histogram;
    return true;
}

static inline bool add_to_bin(TreeHistogram *histogram, uint64_t rank_key, uint64_t n_itemsets,
                              Budget *budget)
{
    HistogramBin *bin = tree_histogram_find(histogram, rank_key);
    bin->n_itemsets += n_itemsets;
    if (G_UNLIKELY(bin->n_itemsets > MAX_BIN_ITEMSETS))
        return budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                               "the result has too many itemsets to rank; raise "
                                               "the minimum support, or use --sort none"));
    if (G_LIKELY(bin->rank_key != 0))
        return true;
    bin->rank_key = rank_key;
    return ++histogram->n_bins * 2 < (size_t)1 << histogram->slot_bits ||
           resize_table(histogram, histogram->slot_bits + 1, budget);
}

static inline void add_record(TreeHistogram *histogram, const TreeCursor *cursor, SizeRange sizes)
{
    for (uint64_t mask = cursor->subset_mask; mask != 0; mask &= mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(mask);
        uint32_t base_size = cursor->n_fixed + lattice_count_items(subset);
        uint32_t max_size = MIN(base_size + cursor->n_optional_items, sizes.max);
        for (uint32_t size = MAX(base_size, sizes.min); size <= max_size; size++) {
            if (!add_to_bin(histogram, rank_key_from_itemset(cursor->counts[subset], size),
                            count_combinations(cursor->n_optional_items, size - base_size),
                            cursor->budget))
                return;
        }
    }
}

TreeHistogram tree_histogram_compute(const Tree *tree, uint32_t n_items, size_t first_block,
                                     size_t block_step)
{
    TreeHistogram histogram = {};
    TreeCursor cursor;
    SizeRange sizes = {MAX(tree->sizes.min, 1), tree->sizes.max};
    tree_cursor_init(&cursor, n_items, tree->budget);
    resize_table(&histogram, INITIAL_SLOT_BITS, tree->budget);
    for (size_t block = first_block; block < tree->n_blocks; block += block_step) {
        tree_cursor_start(&cursor, tree->blocks[block].data, tree->blocks[block].size);
        while (!budget_is_stopped(tree->budget) && tree_cursor_next(&cursor))
            add_record(&histogram, &cursor, sizes);
    }
    tree_cursor_clear(&cursor);
    return histogram;
}
