/* common/mining/recommendations/pair_counts.h: the counts of all frequent items and item pairs. */
#pragma once

#include "common/query/miner.h"

typedef struct {
    uint32_t item;
    uint32_t count; /* The number of baskets that contain both `item` and the item of the row. */
} PairCount;

/* A symmetric sparse matrix in compressed row format. Each row is sorted by item id. */
typedef struct {
    Dictionary *items;     /* The frequent items, in lexicographic order. */
    uint32_t *item_counts; /* The count of each item, or zero if the query excludes the item. */
    size_t *row_starts;    /* The offset of each row in `entries`, followed by the end offset. */
    PairCount *entries;
} PairCounts;

/*
 * Mines the items and pairs whose count is at least `min_count`, except those that `query`
 * excludes. For RANKING_POPULARITY, every row is empty. On failure, records the error in
 * `miner->budget`. The caller clears `pair_counts` in either case.
 */
[[nodiscard]] bool pair_counts_mine(PairCounts *pair_counts, Miner *miner, const Query *query,
                                    uint32_t min_count);
void pair_counts_clear(PairCounts *pair_counts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PairCounts, pair_counts_clear)

/* Returns the count of the pair of `row_item` and `column_item`, or zero if it is infrequent. */
uint32_t pair_counts_get_count(const PairCounts *pair_counts, uint32_t row_item,
                               uint32_t column_item);
