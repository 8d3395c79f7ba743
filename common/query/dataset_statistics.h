/* common/query/dataset_statistics.h: the statistics of a dataset, in total and per site. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define STATISTIC_SUPPRESSED UINT64_MAX

typedef struct {
    uint64_t n_baskets, n_empty_baskets, n_items;
    /* Basket lengths in items. `median_length` is the lower median. */
    uint64_t min_length, median_length, max_length;
    double mean_length;
} BasketStatistics;

typedef struct {
    char *name;
    /* The reason why the site is unavailable, or nullptr if the site is available. */
    char *missing_reason;
    BasketStatistics basket_statistics;
    uint64_t n_exclusive_items; /* The number of items that occur at no other site. */
    GStrv notes;                /* The site's warnings about its data. Never nullptr. */
} SiteStatistics;

typedef struct {
    char *item;
    char *label; /* The item's display label, or nullptr if there is none. */
    uint64_t count;
    GPtrArray *site_names; /* The names of the sites at which the item occurs. */
} ItemStatistics;

typedef struct {
    BasketStatistics basket_statistics;
    GArray *sites; /* Array of SiteStatistics, one per site. */
    /*
     * Array of ItemStatistics for the most frequent items, sorted by descending count and then by
     * item text.
     */
    GArray *top_items;
    /* Array of ItemStatistics for the items that occur at only some of the sites. */
    GArray *partial_items;
    /*
     * The number of items that occur at only some of the sites, including those not listed in
     * `partial_items`.
     */
    uint64_t n_partial_items;
    /* The minimum cell size (see floor.h), or zero if no counts are suppressed. */
    uint32_t floor;
} DatasetStatistics;

/* Returns an empty DatasetStatistics, which owns the entries that are added to its arrays. */
[[nodiscard]] DatasetStatistics *dataset_statistics_new(void);
void dataset_statistics_free(DatasetStatistics *statistics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DatasetStatistics, dataset_statistics_free)

/*
 * Replaces with STATISTIC_SUPPRESSED each statistic that could disclose a count below
 * `statistics->floor`.
 */
void dataset_statistics_suppress(DatasetStatistics *statistics);

/*
 * Appends to `list` an ItemStatistics with empty `site_names`. The returned pointer is valid until
 * the next append.
 */
ItemStatistics *dataset_statistics_add_item(GArray *list, const char *item, uint64_t count);
