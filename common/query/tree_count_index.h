/*
 * common/query/tree_count_index.h: maps each itemset of a tree to its count in about 11 bytes,
 * without storing its items. A lookup is exact only for an itemset that is in the tree.
 */
#pragma once

#include "common/query/tree.h"

enum { TREE_COUNT_INDEX_BYTES_PER_ITEMSET = 11 };

typedef struct {
    uint32_t fingerprint; /* Part of the itemset's hash, or zero in a free slot. */
    uint32_t count;
} CountSlot;

/* An itemset's hash is the sum of the `item_hashes` of its items. */
typedef struct {
    uint64_t *item_hashes;
    uint32_t *item_counts; /* The count of each item. */
    CountSlot *slots;
    size_t n_slots;
} TreeCountIndex;

/*
 * Fills the zeroed `index` from `tree`, whose item ids are below `n_items` and whose minimum size
 * is 1. On failure, records the error in `tree->budget`. Call tree_count_index_clear() in either
 * case.
 */
bool tree_count_index_init(TreeCountIndex *index, const Tree *tree, uint32_t n_items);
void tree_count_index_clear(TreeCountIndex *index);

static inline uint64_t tree_count_index_hash(const TreeCountIndex *index, const uint32_t *items,
                                             uint32_t n_items)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < n_items; i++)
        hash += index->item_hashes[items[i]];
    return hash;
}

static inline CountSlot *tree_count_index_get_home_slot(const TreeCountIndex *index, uint64_t hash)
{
    return &index->slots[(unsigned __int128)hash * index->n_slots >> 64];
}

/* Returns the slot of the itemset with `hash`, or a free slot, whose count is zero. */
static inline CountSlot *tree_count_index_find(const TreeCountIndex *index, uint64_t hash)
{
    CountSlot *slot = tree_count_index_get_home_slot(index, hash);
    while (slot->fingerprint != 0 && slot->fingerprint != ((uint32_t)hash | 1))
        slot = slot + 1 < index->slots + index->n_slots ? slot + 1 : index->slots;
    return slot;
}
