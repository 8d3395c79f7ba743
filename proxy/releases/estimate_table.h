/*
 * proxy/releases/estimate_table.h: the itemsets that a release has considered, and their estimates.
 * On failure, each function records the error in the table's budget, which cancels the job.
 */
#pragma once

#include "common/query/itemset_index.h"
#include "proxy/releases/measurement.h"

typedef struct {
    CountEstimate estimate;
    /* The measured or predicted count, limited to the scores of the itemset's subsets. */
    double score;
    bool is_ranked; /* Whether the latest estimate_table_rank() included the itemset. */
} TableEntry;

typedef struct {
    Budget *budget;
    uint32_t item_count;
    ItemsetList *itemsets; /* The first `item_count` itemsets are the items, in id order. */
    ItemsetIndex *index;
    TableEntry *entries; /* The entry of each itemset in `itemsets`. */
    size_t entry_capacity;
    /* The position of each pair of items in `itemsets`, or zero, as a symmetric square matrix. */
    uint32_t *pair_positions;
    /* The uint32_t positions of the itemsets in the latest ranking, by descending score. */
    GArray *ranking;
} EstimateTable;

/* Creates a table of `item_count` items with the given estimates, or returns nullptr. */
[[nodiscard]] EstimateTable *estimate_table_new(const CountEstimate *item_estimates,
                                                uint32_t item_count, Budget *budget);
void estimate_table_free(EstimateTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EstimateTable, estimate_table_free)

typedef struct {
    size_t max_length;
    double min_score, basket_count;
    /* Whether to rank unmeasured itemsets too, by counts predicted from their subsets. */
    bool includes_predictions;
    /*
     * Optional. Receives the positions of up to `max_border_length` unmeasured itemsets that are
     * not ranked although all their subsets are.
     */
    GArray *border;
    size_t max_border_length;
} RankOptions;

/* Fills `table->ranking` with the itemsets of the highest scores, each after all its subsets. */
[[nodiscard]] bool estimate_table_rank(EstimateTable *table, const RankOptions *options);

/*
 * Adjusts the estimates of the ranked itemsets by weighted isotonic regression, so that no itemset
 * exceeds a subset by more than a rounding error.
 */
void estimate_table_make_monotonic(EstimateTable *table);
