/*
 * tests/unit/random_baskets.h: seeded random baskets partitioned over random sites, and helpers
 * that mine them.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/engine/federation.h"

enum { BASKETS_MAX_SITES = 6, HIERARCHY_LEVELS = 2 };

typedef struct {
    const char *name;
    /*
     * The maximum numbers of baskets and items. A generated dataset has at least half of each
     * maximum.
     */
    uint32_t max_baskets, max_items;
    /*
     * The fraction of all items that a basket contains before the synthetic correlated itemsets are
     * inserted.
     */
    double density;
    double skew; /* Item i is (i + 1)^skew times less frequent than the first item. */
    /* The number and size of the synthetic itemsets that are inserted to make items co-occur. */
    uint32_t injected_itemset_count, injected_itemset_size;
    double duplicate_ratio;    /* The fraction of baskets that duplicate an earlier basket. */
    uint32_t max_name_padding; /* The maximum padding length of an item name. */
} BasketGeneratorConfig;

typedef struct {
    uint32_t n_baskets, n_items, n_sites;
    char **items;
    bool *incidence_matrix; /* Incidence matrix, indexed by basket and then item. */
    /* Site i has the possibly empty basket range [starts[i], starts[i + 1]). */
    uint32_t starts[BASKETS_MAX_SITES + 1];
    /* For each item, its group as "level:name", or nullptr. */
    char **groups[HIERARCHY_LEVELS];
    Hierarchy *hierarchy;
    Snapshot *pooled_snapshot, *sites[BASKETS_MAX_SITES];
} RandomBaskets;

extern const char *const hierarchy_level_names[HIERARCHY_LEVELS + 1];

/* Creates a dataset with at least two sites, named "s0", "s1" and so on. */
RandomBaskets *random_baskets_new(const BasketGeneratorConfig *shape, GRand *random);
void random_baskets_free(RandomBaskets *dataset);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RandomBaskets, random_baskets_free)

/*
 * Returns unopened in-process sites: the sites of `dataset`, or one site with all baskets if
 * `is_pooled` is true.
 */
GPtrArray *random_baskets_create_sites(const RandomBaskets *dataset, bool is_pooled,
                                       unsigned thread_count, Budget *budget);

QueryResult *random_baskets_execute(const RandomBaskets *dataset, const GPtrArray *sites,
                                    const Query *query, TreeSink *stream, Budget *budget,
                                    GError **error);

/* Parses `query_text`, such as "rules min-count=2 non-redundant". Aborts if it is invalid. */
Query *random_baskets_parse_query(const char *query_text);

/*
 * For longer runs, FEDMINE_TEST_SEED sets the first seed and FEDMINE_TEST_TIMES multiplies the
 * number of cases.
 */
uint32_t random_baskets_get_first_seed(void);
uint32_t random_baskets_get_repeat_count(void);
