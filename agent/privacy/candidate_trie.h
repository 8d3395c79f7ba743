/* agent/privacy/candidate_trie.h: the candidates of a noisy step, indexed for matching baskets. */
#pragma once

#include "common/base/buffer.h"

/* The edge from a trie node to its child for one item. */
typedef struct {
    uint32_t candidate_number; /* The index plus one of the candidate that ends here, or zero. */
    uint32_t child_row;        /* The row of the child's edges, or zero if the child is a leaf. */
} TrieEdge;

typedef struct {
    uint32_t candidate_count, item_count;
    uint32_t *positions; /* Maps a catalog index to its position among the items, or UINT32_MAX. */
    TrieEdge *edges;     /* A row of `item_count` edges per inner node. Row zero is the root. */
    uint32_t row_count;
    size_t edge_capacity;
    /* The size and then the positions of each listed candidate, or nullptr for the catalog. */
    uint32_t *itemsets;
    size_t itemsets_length, itemsets_capacity;
    uint32_t pair_count; /* The number of candidates that have two items. */
} CandidateTrie;

/*
 * Reads the items and itemsets of a candidate list (see noisy_steps.h) from `fields`. If
 * `is_catalog` is true, reads nothing and makes each catalog item a candidate. Fails by setting the
 * error flag of `fields` or by stopping `budget`.
 */
[[nodiscard]] bool candidate_trie_read(CandidateTrie *trie, ByteReader *fields, bool is_catalog,
                                       uint32_t catalog_size, Budget *budget);
void candidate_trie_clear(CandidateTrie *trie);

/*
 * Stores in `matches` the index of each candidate that the basket of `entry_count` catalog indexes
 * at `entries` contains, and returns their number. `scratch` must hold `item_count` + 1 elements,
 * and `matches` `candidate_count` + 1 elements.
 */
size_t candidate_trie_match_basket(const CandidateTrie *trie, const uint32_t *entries,
                                   size_t entry_count, uint32_t *scratch, uint32_t *matches);
