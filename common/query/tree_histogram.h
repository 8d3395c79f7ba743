/*
 * common/query/tree_histogram.h: the number of itemsets of each count and size in part of a tree,
 * computed without expanding the itemsets.
 */
#pragma once

#include "common/query/tree_expander.h"

/* The largest supported number of itemsets in one bin. No machine has the memory to sort more. */
constexpr uint64_t MAX_BIN_ITEMSETS = UINT64_C(1) << 32;

/* Returns the binomial coefficient of `n` over `k`, or any value above MAX_BIN_ITEMSETS. */
static inline uint64_t count_combinations(uint32_t n, uint32_t k)
{
    uint64_t n_combinations = 1;
    for (uint32_t i = 0; i < MIN(k, n - k) && n_combinations <= MAX_BIN_ITEMSETS; i++)
        n_combinations = n_combinations * (n - i) / (i + 1);
    return n_combinations;
}

typedef struct {
    uint64_t rank_key; /* The value of rank_key_from_itemset(), or zero in an unused slot. */
    size_t n_itemsets;
    uint64_t *write_position; /* For use by the owner of the histogram. */
} HistogramBin;

/* An open-addressing hash table with 2^`slot_bits` slots. */
typedef struct {
    HistogramBin *slots;
    unsigned slot_bits;
    size_t n_bins;
} TreeHistogram;

/*
 * Counts the itemsets in every `block_step`-th block of `tree`, starting at `first_block`. On
 * failure, records the error in `tree->budget`, which cancels the job. Free `slots` with
 * budget_free() in either case.
 */
TreeHistogram tree_histogram_compute(const Tree *tree, uint32_t n_items, size_t first_block,
                                     size_t block_step);

/* Returns the bin of `rank_key`, or the unused slot in which that bin belongs. */
static inline HistogramBin *tree_histogram_find(const TreeHistogram *histogram, uint64_t rank_key)
{
    size_t slot = rank_key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - histogram->slot_bits);
    while (histogram->slots[slot].rank_key != rank_key && histogram->slots[slot].rank_key != 0)
        slot = (slot + 1) & (((size_t)1 << histogram->slot_bits) - 1);
    return &histogram->slots[slot];
}
