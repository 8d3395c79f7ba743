#include "common/mining/itemsets/site_count_table.h"

#include "common/base/parallel.h"
#include "common/query/singletons.h"
#include "common/query/tree_cursor.h"

enum { LOOKUP_CHUNK_SIZE = 1024, PREFETCH_BATCH_SIZE = 32, CACHE_LINE_BYTES = 64 };

typedef struct {
    uint64_t hash;
    const uint32_t *counts; /* One count per site, or nullptr in a free slot. */
} CountEntry;

typedef struct {
    Arena arena; /* Owns the counts of `entries`. */
    CountEntry *entries;
    size_t length, capacity;
    uint8_t padding[CACHE_LINE_BYTES]; /* Prevents false sharing between workers. */
} EntryList;

struct SiteCountTable {
    Budget *budget;
    uint32_t n_sites;
    uint64_t *item_hashes;
    CountEntry *slots; /* An open-addressing hash table, or nullptr before the tree is indexed. */
    size_t n_slots;
    EntryList worker_entries[PARALLEL_MAX_THREADS];
};

SiteCountTable *site_count_table_new(uint32_t n_sites, Budget *budget)
{
    SiteCountTable *table = g_new0(SiteCountTable, 1);
    table->budget = budget;
    table->n_sites = n_sites;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++)
        table->worker_entries[worker].arena.budget = budget;
    return table;
}

void site_count_table_free(SiteCountTable *table)
{
    if (table == nullptr)
        return;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        arena_clear(&table->worker_entries[worker].arena);
        budget_free(table->worker_entries[worker].entries);
    }
    budget_free(table->item_hashes);
    budget_free(table->slots);
    g_free(table);
}

static inline bool append_entry(EntryList *list, CountEntry entry)
{
    if (G_UNLIKELY(list->length == list->capacity) &&
        !budget_grow(list->arena.budget, &list->entries, &list->capacity, list->length + 1,
                     sizeof entry))
        return false;
    list->entries[list->length++] = entry;
    return true;
}

uint32_t *site_count_table_add(SiteCountTable *table, unsigned worker, uint64_t hash)
{
    EntryList *list = &table->worker_entries[worker];
    uint32_t *counts = arena_alloc(&list->arena, table->n_sites, sizeof *counts);
    return counts != nullptr && append_entry(list, (CountEntry){hash, counts}) ? counts : nullptr;
}

static inline CountEntry *get_home_slot(const SiteCountTable *table, uint64_t hash)
{
    return &table->slots[(unsigned __int128)hash * table->n_slots >> 64];
}

/* Returns the slot that contains `hash`, or the free slot in which it belongs. */
static inline CountEntry *find_slot(const SiteCountTable *table, uint64_t hash)
{
    CountEntry *slot = get_home_slot(table, hash);
    while (slot->counts != nullptr && slot->hash != hash)
        slot = slot + 1 < table->slots + table->n_slots ? slot + 1 : table->slots;
    return slot;
}

/* Moves the entries of `list` into the hash table. */
static void insert_entries(SiteCountTable *table, EntryList *list)
{
    /* Two itemsets with one hash receive impossible counts, which a lookup then rejects. */
    uint32_t *invalid_counts = arena_alloc(&list->arena, table->n_sites, sizeof *invalid_counts);
    if (invalid_counts == nullptr)
        return;
    size_t counts_bytes = table->n_sites * sizeof *invalid_counts;
    memset(invalid_counts, 0, counts_bytes);
    for (size_t i = 0; i < list->length; i++) {
        __builtin_prefetch(get_home_slot(
            table, list->entries[MIN(i + PREFETCH_BATCH_SIZE, list->length - 1)].hash));
        CountEntry entry = list->entries[i];
        CountEntry *slot = find_slot(table, entry.hash);
        if (slot->counts != nullptr && memcmp(slot->counts, entry.counts, counts_bytes) != 0)
            entry.counts = invalid_counts;
        *slot = entry;
    }
    list->length = 0;
}

static inline uint64_t hash_items(const SiteCountTable *table, const uint32_t *items,
                                  uint32_t n_items)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < n_items; i++)
        hash += table->item_hashes[items[i]];
    return hash;
}

/*
 * Adds `entry` extended by each non-empty subset of `optional_items` that has at most `max_size`
 * items.
 */
static void add_extensions(SiteCountTable *table, CountEntry entry, const uint32_t *optional_items,
                           uint32_t n_optional_items, uint32_t max_size)
{
    for (uint32_t i = 0; i < n_optional_items && max_size > 0; i++) {
        CountEntry extension = {entry.hash + table->item_hashes[optional_items[i]], entry.counts};
        if (!append_entry(&table->worker_entries[0], extension))
            return;
        add_extensions(table, extension, optional_items, i, max_size - 1);
    }
}

/* Adds the itemsets of the current record of `cursor` that contain a perfect extension. */
static void add_record(SiteCountTable *table, const TreeCursor *cursor, uint32_t max_size)
{
    /* In a search for closed itemsets, the fixed items of a node after the first are its closure.
     */
    uint32_t n_counted_items = MIN(cursor->n_fixed, cursor->n_inherited_items + 1);
    if (cursor->n_optional_items == 0 && n_counted_items == cursor->n_fixed)
        return;
    uint64_t counted_hash = hash_items(table, cursor->fixed_items, n_counted_items);
    uint64_t closure_hash =
        hash_items(table, cursor->fixed_items + n_counted_items, cursor->n_fixed - n_counted_items);
    for (uint64_t mask = cursor->subset_mask; mask != 0; mask &= mask - 1) {
        uint64_t hash = counted_hash;
        uint32_t size = cursor->n_fixed;
        for (unsigned subset = (unsigned)__builtin_ctzll(mask); subset != 0;
             subset &= subset - 1, size++)
            hash += table->item_hashes[cursor->lattice_items[__builtin_ctz(subset)]];
        CountEntry entry = {hash + closure_hash, find_slot(table, hash)->counts};
        if (entry.counts == nullptr || size > max_size)
            continue;
        if (n_counted_items < cursor->n_fixed)
            append_entry(&table->worker_entries[0], entry);
        add_extensions(table, entry, cursor->optional_items, cursor->n_optional_items,
                       max_size - size);
    }
}

/* Adds the single items, whose per-site counts the search does not report. */
static bool add_singletons(SiteCountTable *table, const Dictionary *items, Miner *miner)
{
    uint32_t n_items = dictionary_get_size(items);
    EntryList *list = &table->worker_entries[0];
    g_autoptr(ItemsetList) singletons = itemset_list_new_singletons(n_items, table->budget);
    uint32_t *counts = arena_alloc(&list->arena, n_items, table->n_sites * sizeof *counts);
    if (budget_is_stopped(table->budget) ||
        !miner->count(miner, items, singletons->sets, n_items, counts))
        return false;
    for (uint32_t item = 0; item < n_items; item++)
        append_entry(list, (CountEntry){site_count_table_hash_item(item),
                                        counts + (size_t)item * table->n_sites});
    return !budget_is_stopped(table->budget);
}

/* Creates the hash table from the added itemsets, with capacity for `n_extra_entries` more. */
static bool create_index(SiteCountTable *table, size_t n_extra_entries, const Dictionary *items,
                         Miner *miner)
{
    uint32_t n_items = dictionary_get_size(items);
    if (!add_singletons(table, items, miner))
        return false;
    size_t max_entries = n_extra_entries;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++)
        max_entries += table->worker_entries[worker].length;
    /* `n_extra_entries` is an overestimate, so a table with extra entries has enough free slots. */
    table->n_slots = max_entries + max_entries / (n_extra_entries > 0 ? 8 : 2) + 1;
    table->slots = budget_alloc0(table->budget, table->n_slots, sizeof *table->slots);
    table->item_hashes = budget_alloc(table->budget, n_items, sizeof *table->item_hashes);
    if (budget_is_stopped(table->budget))
        return false;
    for (uint32_t item = 0; item < n_items; item++)
        table->item_hashes[item] = site_count_table_hash_item(item);
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        EntryList *list = &table->worker_entries[worker];
        if (list->length > 0)
            insert_entries(table, list);
        g_clear_pointer(&list->entries, budget_free);
        list->capacity = 0;
    }
    return !budget_is_stopped(table->budget);
}

bool site_count_table_index_nodes(SiteCountTable *table, const Dictionary *items, Miner *miner)
{
    return create_index(table, 0, items, miner);
}

bool site_count_table_index_tree(SiteCountTable *table, const Tree *tree, const Dictionary *items,
                                 Miner *miner)
{
    uint32_t n_items = dictionary_get_size(items);
    /* A tree can also represent one-item sets below its minimum size. */
    if (!create_index(table, MIN(tree->n_itemsets, SIZE_MAX / 4) + n_items, items, miner))
        return false;
    TreeCursor cursor;
    tree_cursor_init(&cursor, n_items, table->budget);
    for (size_t i = 0; i < tree->n_blocks && !budget_is_stopped(table->budget); i++) {
        tree_cursor_start(&cursor, tree->blocks[i].data, tree->blocks[i].size);
        while (tree_cursor_next(&cursor))
            add_record(table, &cursor, tree->sizes.max);
        insert_entries(table, &table->worker_entries[0]);
    }
    tree_cursor_clear(&cursor);
    return !budget_is_stopped(table->budget);
}

void site_count_table_find_counts(const SiteCountTable *table, const uint64_t *hashes,
                                  size_t n_hashes, const uint32_t **counts)
{
    for (size_t i = 0; i < n_hashes; i++)
        __builtin_prefetch(get_home_slot(table, hashes[i]));
    for (size_t i = 0; i < n_hashes; i++) {
        counts[i] = find_slot(table, hashes[i])->counts;
        __builtin_prefetch(counts[i]);
    }
}

typedef struct {
    const SiteCountTable *table;
    const ItemsetList *list;
    uint32_t *counts;
    bool *is_missing;
} CountLookup;

/*
 * Looks up the per-site counts of `n_itemsets` itemsets of `lookup->list`, from the index `start`.
 * A ranked list is in random memory order, so each pass prefetches the data of the next pass.
 */
static void look_up_batch(const CountLookup *lookup, size_t start, size_t n_itemsets)
{
    const SiteCountTable *table = lookup->table;
    const Itemset *sets = lookup->list->sets + start;
    uint64_t hashes[PREFETCH_BATCH_SIZE] = {};
    const uint32_t *table_counts[PREFETCH_BATCH_SIZE];
    for (size_t i = 0; i < n_itemsets; i++)
        __builtin_prefetch(sets[i].items);
    for (size_t i = 0; i < n_itemsets; i++)
        hashes[i] = hash_items(table, sets[i].items, sets[i].size);
    site_count_table_find_counts(table, hashes, n_itemsets, table_counts);
    for (size_t i = 0; i < n_itemsets; i++) {
        uint32_t *counts = lookup->counts + (start + i) * table->n_sites;
        uint64_t total_count = 0;
        for (uint32_t site = 0; table_counts[i] != nullptr && site < table->n_sites; site++)
            total_count += counts[site] = table_counts[i][site];
        lookup->is_missing[start + i] = total_count != sets[i].count;
    }
}

static void look_up_chunk(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    const CountLookup *lookup = context;
    size_t end = MIN((chunk + 1) * LOOKUP_CHUNK_SIZE, lookup->list->length);
    for (size_t start = chunk * LOOKUP_CHUNK_SIZE; start < end; start += PREFETCH_BATCH_SIZE)
        look_up_batch(lookup, start, MIN(PREFETCH_BATCH_SIZE, end - start));
}

void site_count_table_look_up(const SiteCountTable *table, const ItemsetList *list,
                              uint32_t *counts, bool *is_missing, unsigned n_threads)
{
    parallel_for(n_threads, (list->length + LOOKUP_CHUNK_SIZE - 1) / LOOKUP_CHUNK_SIZE,
                 look_up_chunk, &(CountLookup){table, list, counts, is_missing});
}
