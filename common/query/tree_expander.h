/* common/query/tree_expander.h: expands the blocks of a tree into batches of itemsets. */
#pragma once

#include "common/query/tree_cursor.h"

/* Returns the number of items in `subset` of a lattice. */
static inline uint32_t lattice_count_items(unsigned subset)
{
    constexpr uint32_t NIBBLE_COUNTS = 0x32212110;
    return (NIBBLE_COUNTS >> 4 * (subset % 8) & 3) + (NIBBLE_COUNTS >> 4 * (subset / 8) & 3);
}

/* Returns the key of the itemsets with `count` and `size`. Ascending keys are in rank order. */
static inline uint64_t rank_key_from_itemset(uint32_t count, uint32_t size)
{
    return (uint64_t)~count << 32 | size;
}

/* An inclusive interval of values of rank_key_from_itemset(). */
typedef struct {
    uint64_t first_key, last_key;
} RankInterval;

#define RANK_INTERVAL_ALL ((RankInterval){0, UINT64_MAX})

/* The number of itemsets by which a batch can exceed TreeExpanderConfig.batch_size. */
enum { TREE_EXPANDER_MAX_EXCESS = 128 };

typedef struct {
    uint32_t n_items;
    /* Only itemsets within both `sizes` and `interval` are expanded. */
    SizeRange sizes;
    RankInterval interval;
    size_t batch_size; /* The approximate number of itemsets in a batch. */
    /*
     * Receives a batch, which is valid only during the call. Itemsets of equal size that differ
     * only in optional items usually arrive in descending lexicographic order.
     */
    void (*consume_batch)(void *context, const Itemset *itemsets, size_t n_itemsets);
    void *context;
    Budget *budget;
} TreeExpanderConfig;

typedef struct TreeExpander TreeExpander;

/*
 * Creates an expander for one thread. On failure, the tree_expander functions record the error in
 * `config->budget`, which cancels the job.
 */
[[nodiscard]] TreeExpander *tree_expander_new(const TreeExpanderConfig *config);
void tree_expander_free(TreeExpander *expander);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TreeExpander, tree_expander_free)

/* Expands the untrusted `block` of `size` bytes, and passes each full batch to the consumer. */
void tree_expander_add_block(TreeExpander *expander, const uint8_t *block, size_t size);

/* Passes the incomplete last batch to the consumer. */
void tree_expander_flush(TreeExpander *expander);
