#include "common/query/itemset_index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/parallel.h"

enum { CHUNK_SIZE = 4096, PREFETCH_DISTANCE = 16 };

ItemsetIndex *itemset_index_new(const ItemsetList *list, uint32_t n_items)
{
    g_autoptr(ItemsetIndex) index = g_new0(ItemsetIndex, 1);
    index->list = list;
    index->item_hashes = budget_alloc(list->arena.budget, n_items, sizeof *index->item_hashes);
    if (index->item_hashes == nullptr)
        return nullptr;
    for (uint32_t item = 0; item < n_items; item++)
        index->item_hashes[item] = XXH3_64bits(&item, sizeof item);
    return g_steal_pointer(&index);
}

void itemset_index_free(ItemsetIndex *index)
{
    if (index == nullptr)
        return;
    budget_free(index->item_hashes);
    budget_free(index->slots);
    g_free(index);
}

static void insert_chunk(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    ItemsetIndex *index = context;
    size_t first_index = index->n_indexed_itemsets + chunk * CHUNK_SIZE;
    size_t n_itemsets = MIN(CHUNK_SIZE, index->list->length - first_index);
    uint64_t hashes[CHUNK_SIZE];
    for (size_t i = 0; i < n_itemsets; i++) {
        const Itemset *itemset = &index->list->sets[first_index + i];
        hashes[i] = itemset_index_hash(index, itemset->items, itemset->size);
    }
    for (size_t i = 0; i < n_itemsets; i++) {
        itemset_index_prefetch(index, hashes[MIN(i + PREFETCH_DISTANCE, n_itemsets - 1)]);
        size_t slot_index = itemset_index_get_home_slot(index, hashes[i]);
        for (uint64_t slot_hash = 0; !atomic_compare_exchange_strong(&index->slots[slot_index].hash,
                                                                     &slot_hash, hashes[i] | 1);
             slot_hash = 0) {
            if (slot_hash == (hashes[i] | 1))
                index->has_collisions = true;
            slot_index = slot_index + 1 < index->n_slots ? slot_index + 1 : 0;
        }
        index->slots[slot_index].position = (uint32_t)(first_index + i);
        index->slots[slot_index].count = index->list->sets[first_index + i].count;
    }
}

bool itemset_index_update(ItemsetIndex *index, unsigned n_threads)
{
    size_t length = index->list->length;
    if (index->slots == nullptr || length + length / 3 >= index->n_slots) {
        size_t n_slots = length + 3 * length / 4 + 16;
        budget_free(index->slots);
        index->slots = budget_alloc0(index->list->arena.budget, n_slots, sizeof *index->slots);
        index->n_slots = n_slots;
        index->n_indexed_itemsets = 0;
        if (index->slots == nullptr)
            return false;
    }
    parallel_for(n_threads, (length - index->n_indexed_itemsets + CHUNK_SIZE - 1) / CHUNK_SIZE,
                 insert_chunk, index);
    index->n_indexed_itemsets = length;
    return true;
}
