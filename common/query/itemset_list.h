/* common/query/itemset_list.h: a list of materialized itemsets with their counts. */
#pragma once

#include "common/base/arena.h"
#include "common/query/tree.h"

typedef struct ItemsetList {
    Itemset *sets;
    size_t length, capacity;
    Arena arena; /* Owns the item arrays of the itemsets. */
} ItemsetList;

[[nodiscard]] ItemsetList *itemset_list_new(Budget *budget);
void itemset_list_free(ItemsetList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ItemsetList, itemset_list_free)

/*
 * Appends to `list` an itemset with a copy of `items`. On failure, this function and the other
 * itemset_list functions record the error in the list's budget, which cancels the job.
 */
bool itemset_list_add(ItemsetList *list, const uint32_t *items, uint32_t size, uint32_t count);

/*
 * Reads from `in` an itemset encoded as its size and its ascending ids below `n_items`, and appends
 * it to `list` with a count of zero. Sets the error flag of `in` if the input is malformed or
 * allocation fails.
 */
void itemset_list_read(ItemsetList *list, ByteReader *in, uint32_t n_items, uint32_t max_size);
void itemset_write(const Itemset *itemset, Buffer *out);

/* Moves all itemsets of `source` to the end of `list`. */
bool itemset_list_append_all(ItemsetList *list, ItemsetList *source);

ItemsetList *itemset_list_from_tree(const Tree *tree, const Dictionary *items, unsigned n_threads);

/*
 * Sorts `list` by descending count, then size, then item text, and retains the first `max_count`
 * itemsets (all if `max_count` is zero).
 */
bool itemset_list_rank(ItemsetList *list, uint32_t n_items, size_t max_count, unsigned n_threads);

/* Compares itemsets `a` and `b` in rank order. Returns a negative value if `a` ranks first. */
int itemset_compare(const Itemset *a, const Itemset *b);

/*
 * The number of bit-packed sort keys per itemset. Each packed key is recomputed from the first
 * item, so itemsets that are still equal after this many keys are ordered by
 * itemset_get_text_key().
 */
enum { ITEMSET_PACKED_KEYS = 3 };

/*
 * Stores in `key` the 64-bit sort key number `depth` of `itemset` in rank order. Returns false if
 * there are no more keys; see SortKey.
 */
bool itemset_get_rank_key(const Itemset *itemset, uint32_t n_items, uint32_t depth, uint64_t *key);

/*
 * Stores in `key` the 64-bit sort key number `depth` for the lexicographic order of the items of
 * `first` followed by those of `second`. `second` may be nullptr. Returns false if there are no
 * more keys.
 */
bool itemset_get_text_key(const Itemset *first, const Itemset *second, uint32_t n_items,
                          uint32_t depth, uint64_t *key);
