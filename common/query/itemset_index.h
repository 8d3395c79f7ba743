/* common/query/itemset_index.h: a hash index over an ItemsetList, keyed by the items. */
#pragma once

#include "common/query/itemset_list.h"

typedef struct {
    _Atomic uint64_t hash; /* The itemset's hash with the lowest bit set, or zero in a free slot. */
    uint32_t position, count;
} IndexSlot;

/*
 * A hash index over an ItemsetList. An itemset's hash is the sum of its items' hashes, so a
 * subset's hash is computed with one subtraction.
 */
typedef struct {
    const ItemsetList *list;
    uint64_t *item_hashes;
    IndexSlot *slots;
    size_t n_slots, n_indexed_itemsets;
    _Atomic bool has_collisions; /* Whether two indexed itemsets have the same hash. */
} ItemsetIndex;

[[nodiscard]] ItemsetIndex *itemset_index_new(const ItemsetList *list, uint32_t n_items);
void itemset_index_free(ItemsetIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ItemsetIndex, itemset_index_free)

/*
 * Indexes the itemsets appended to `index->list` since the last update. Lookups are thread-safe
 * between updates.
 */
bool itemset_index_update(ItemsetIndex *index, unsigned n_threads);

static inline uint64_t itemset_index_hash(const ItemsetIndex *index, const uint32_t *items,
                                          uint32_t size)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < size; i++)
        hash += index->item_hashes[items[i]];
    return hash;
}

static inline size_t itemset_index_get_home_slot(const ItemsetIndex *index, uint64_t hash)
{
    return (size_t)((unsigned __int128)hash * index->n_slots >> 64);
}

static inline void itemset_index_prefetch(const ItemsetIndex *index, uint64_t hash)
{
    __builtin_prefetch(&index->slots[itemset_index_get_home_slot(index, hash)]);
}

/*
 * Returns the itemset's slot, or nullptr. `items` may be nullptr if the itemset is known to be in
 * the list and the index has no collisions, which saves two cache misses.
 */
static inline const IndexSlot *itemset_index_find(const ItemsetIndex *index, uint64_t hash,
                                                  const uint32_t *items, uint32_t size)
{
    for (size_t slot_index = itemset_index_get_home_slot(index, hash);;
         slot_index = slot_index + 1 < index->n_slots ? slot_index + 1 : 0) {
        const IndexSlot *slot = &index->slots[slot_index];
        uint64_t slot_hash = atomic_load_explicit(&slot->hash, memory_order_relaxed);
        if (slot_hash == 0)
            return nullptr;
        const Itemset *itemset = &index->list->sets[slot->position];
        if (slot_hash == (hash | 1) &&
            (items == nullptr ||
             (itemset->size == size && memcmp(itemset->items, items, size * sizeof *items) == 0)))
            return slot;
    }
}
