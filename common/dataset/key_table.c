#include "common/dataset/key_table.h"

#include <sys/auxv.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/*
 * Small tables have a low load factor to avoid branch mispredictions; large tables have a higher
 * one to fit in the cache.
 */
enum { MIN_SLOTS = 16, MAX_SPARSE_SLOTS = 1 << 12, SPARSE_SLOTS_PER_KEY = 4 };

uint64_t text_key_seeds[2];

__attribute__((constructor)) static void init_seeds(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval() returns the address as an integer */
    XXH128_hash_t seeds = XXH3_128bits((const void *)getauxval(AT_RANDOM), 16);
    text_key_seeds[0] = seeds.low64;
    text_key_seeds[1] = seeds.high64;
}

TextKey text_key_from_long_text(const char *text, size_t length)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(text, length, text_key_seeds[0]);
    return (TextKey){hash.low64, hash.high64 | UINT64_C(0xff) << 56};
}

static bool has_capacity(size_t n_slots, size_t n_keys)
{
    return n_slots >=
           (n_slots < MAX_SPARSE_SLOTS ? SPARSE_SLOTS_PER_KEY * n_keys : n_keys + n_keys / 2);
}

bool key_table_init(KeyTable *table, size_t expected_count, Budget *budget)
{
    size_t n_slots = MIN_SLOTS;
    while (!has_capacity(n_slots, expected_count))
        n_slots *= 2;
    *table = (KeyTable){budget, budget_alloc(budget, n_slots, sizeof(KeySlot)), n_slots - 1, 0};
    /*
     * Zero the slots explicitly: newly mapped pages that are read before they are written fault
     * twice.
     */
    if (table->slots != nullptr)
        memset(table->slots, 0, n_slots * sizeof(KeySlot));
    return table->slots != nullptr;
}

void key_table_clear(KeyTable *table)
{
    g_clear_pointer(&table->slots, budget_free);
}

bool key_table_insert(KeyTable *table, KeySlot *slot, TextKey key, uint32_t value)
{
    *slot = (KeySlot){key, value};
    if (has_capacity(table->mask + 1, ++table->size))
        return true;
    KeyTable new_table;
    if (!key_table_init(&new_table, table->size, table->budget))
        return false;
    for (const KeySlot *old_slot = table->slots; old_slot <= table->slots + table->mask;
         old_slot++) {
        if (old_slot->key.high != 0)
            *key_table_find_slot(&new_table, old_slot->key) = *old_slot;
    }
    new_table.size = table->size;
    key_table_clear(table);
    *table = new_table;
    return true;
}
