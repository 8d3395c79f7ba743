/*
 * proxy/releases/release.h: a differentially private release, from which all queries on its dataset
 * are derived.
 */
#pragma once

#include "common/privacy/zcdp.h"
#include "common/query/itemset_index.h"

/* A release is reference-counted, and immutable once it is stored. */
typedef struct {
    Budget *budget;
    uint32_t number; /* The position of the release among those of its dataset, from 1. */
    int64_t created_us;
    Rho rho;
    double delta;
    bool is_per_person; /* Whether every differentially private site protects persons. */
    bool is_case_folded;
    uint32_t floor; /* The highest minimum cell size among the dataset's exact sites. */
    GStrv site_names;
    uint32_t basket_count;
    float basket_count_error;
    uint32_t min_count; /* The threshold below which the release contains no itemset. */
    Dictionary *items;  /* The item ids are in lexicographic order of the item text. */
    /* Each subset of an itemset is also listed, with a count that is at least as high. */
    ItemsetList *itemsets;
    float *standard_errors; /* The standard error of each count in `itemsets`. */
    ItemsetIndex *index;
} Release;

/* Returns a release with no items and an empty itemset list, allocated from a new budget. */
[[nodiscard]] Release *release_new(void);
Release *release_ref(Release *release);
void release_unref(Release *release);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Release, release_unref)

/* Builds `release->index` once the itemsets are complete. */
[[nodiscard]] bool release_build_index(Release *release, GError **error);

/*
 * Returns the index slot of `itemset`, whose ids refer to the lexicographically ordered `items`, or
 * nullptr if the release does not contain the itemset.
 */
const IndexSlot *release_find_itemset(const Release *release, const Dictionary *items,
                                      Itemset itemset);

/* Serialize and deserialize all fields of a release except its number. */
void release_pack(const Release *release, Buffer *out);
[[nodiscard]] Release *release_unpack(const void *bytes, size_t size, GError **error);
