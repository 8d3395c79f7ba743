/* common/query/pattern.h: the structs that represent one itemset or rule in a result. */
#pragma once

#include "common/query/measure.h"

typedef struct {
    /*
     * Ascending ids in QueryResult.items. Id order equals the lexicographic order of the item text.
     */
    const uint32_t *items;
    uint32_t size;
    uint32_t count;
} Itemset;

typedef struct {
    Itemset antecedent, consequent;
    RuleCounts counts;
} Rule;

/* An itemset's support at one site, compared with its support at all other sites combined. */
typedef struct {
    uint32_t site; /* The index of the site in QueryResult.sites. */
    double site_support, other_sites_support;
    double chi_square;
} Contrast;
