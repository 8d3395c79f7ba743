/*
 * common/query/miner.h: the interface for searching and counting itemsets, which every basket query
 * uses.
 */
#pragma once

#include "common/query/hierarchy.h"
#include "common/query/itemset_list.h"
#include "common/query/query_result.h"
#include "common/query/search_selectors.h"

/* The parameters of an itemset search. The item lists may be nullptr. */
typedef struct {
    /*
     * The pattern class, which is evaluated on all the data before the other fields filter the
     * itemsets. For KIND_GENERATORS, a search may also return itemsets that are not generators.
     */
    PatternClass kind;
    uint32_t min_count;
    SizeRange sizes;
    const char *const *required_items, *const *excluded_items;
    /*
     * Optional, for KIND_ALL only. If set, each returned itemset contains at most one item that is
     * not in this list.
     */
    const char *const *core_items;
    /*
     * Optional. If set, baskets contain both items and their groups, and no itemset contains an
     * item together with its group. Closed and maximal itemsets are the exception, since they
     * always contain the groups of their items.
     */
    const Hierarchy *hierarchy;
    /*
     * A miner may use these constraints to prune its search, but may also return itemsets that
     * violate them, so the caller filters the result.
     */
    SearchSelectors selectors;
    /* Optional. A miner may add the per-site counts that it receives to this table. */
    struct SiteCountTable *site_count_table;
} SearchSpec;

typedef struct Miner Miner;

/*
 * The interface for searching and counting itemsets. On failure, a method records the error in
 * `budget`, which cancels the job.
 */
struct Miner {
    /*
     * Writes the frequent itemsets to `sink`, and returns the dictionary of their items, whose ids
     * are in lexicographic order of the item text.
     */
    Dictionary *(*search)(Miner *miner, const SearchSpec *search, TreeSink *sink,
                          uint64_t *n_itemsets);
    /*
     * Sets the count of each of the `n_sets` itemsets in `sets`. `site_counts` is nullptr, or
     * receives `n_sites` counts per itemset.
     */
    bool (*count)(Miner *miner, const Dictionary *items, Itemset *sets, size_t n_sets,
                  uint32_t *site_counts);
    uint32_t n_baskets;
    uint32_t n_sites;
    unsigned n_threads;
    Budget *budget;
    /* Optional. Called while the result's tree or ranked list contains all itemsets of `search`. */
    void (*on_search_complete)(void *context, const SearchSpec *search, const QueryResult *result);
    void *callback_context;
};
