/*
 * common/mining/itemsets/site_count_table.h: retains the per-site counts that a multi-site search
 * receives, so that per-site results require no second pass over the sites' data.
 *
 * An itemset is identified by the sum of its items' hashes. The table may lack any itemset. On
 * failure, a function records the error in the table's budget, which cancels the job.
 */
#pragma once

#include "common/query/miner.h"

typedef struct SiteCountTable SiteCountTable;

[[nodiscard]] SiteCountTable *site_count_table_new(uint32_t n_sites, Budget *budget);
void site_count_table_free(SiteCountTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteCountTable, site_count_table_free)

/* Returns the hash of `item`. The function is the output stage of SplitMix64. */
static inline uint64_t site_count_table_hash_item(uint32_t item)
{
    uint64_t hash = (item + UINT64_C(1)) * UINT64_C(0x9E3779B97F4A7C15);
    hash = (hash ^ hash >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    hash = (hash ^ hash >> 27) * UINT64_C(0x94D049BB133111EB);
    return hash ^ hash >> 31;
}

static inline uint64_t site_count_table_hash_items(const uint32_t *items, uint32_t n_items)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < n_items; i++)
        hash += site_count_table_hash_item(items[i]);
    return hash;
}

/*
 * Adds the itemset with `hash`, and returns the array in which the caller stores its count at each
 * site, or nullptr on failure. Different workers may call this function concurrently.
 */
uint32_t *site_count_table_add(SiteCountTable *table, unsigned worker, uint64_t hash);

/*
 * Prepares `table` for lookups after the search that produced `tree`. An itemset with perfect
 * extensions receives the counts of the itemset without them. `miner` counts the single `items`.
 */
bool site_count_table_index_tree(SiteCountTable *table, const Tree *tree, const Dictionary *items,
                                 Miner *miner);

/* Prepares `table` like site_count_table_index_tree(), but only for the itemsets that were added.
 */
bool site_count_table_index_nodes(SiteCountTable *table, const Dictionary *items, Miner *miner);

/*
 * Sets each element of `counts` to the per-site counts for the same element of `hashes`, or to
 * nullptr. The counts are valid only if their sum is the itemset's count.
 */
void site_count_table_find_counts(const SiteCountTable *table, const uint64_t *hashes,
                                  size_t n_hashes, const uint32_t **counts);

/*
 * Copies the per-site counts of each itemset of `list` to `counts`, and sets `is_missing[i]` if the
 * table lacks itemset i.
 */
void site_count_table_look_up(const SiteCountTable *table, const ItemsetList *list,
                              uint32_t *counts, bool *is_missing, unsigned n_threads);
