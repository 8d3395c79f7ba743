/*
 * tests/unit/oracle.h: computes results by brute force, directly from the definitions in
 * docs/reference/queries.md.
 *
 * The oracle shares no code with the miner except Fisher's test, which test_measures.c checks
 * independently.
 */
#pragma once

#include "tests/unit/random_baskets.h"

/*
 * A measure as an exact fraction. The cosine is stored squared. 1/0 is infinite and 0/0 is
 * undefined.
 */
typedef struct {
    __int128 numerator, denominator;
} Rational;

/* Returns the exact value of `measure`, which must not be a p-value. */
Rational oracle_compute_measure(Measure measure, const RuleCounts *counts);

/*
 * Returns the lowest minimum count at which at most `max_itemsets` itemsets are frequent at the
 * hierarchy level `level`. `level` is nullptr for ungrouped items.
 */
uint32_t oracle_find_threshold(const RandomBaskets *dataset, const char *level,
                               size_t max_itemsets);

/*
 * Returns the expected patterns at `min_count`, one per line in rank order. If `is_pooled` is true,
 * the dataset is treated as one site. The caller frees the string with g_free().
 */
char *oracle_compute_result(const RandomBaskets *dataset, const Query *query, uint32_t min_count,
                            bool is_pooled);
