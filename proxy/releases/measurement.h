/*
 * proxy/releases/measurement.h: estimates the counts of one candidate list for a given cost.
 *
 * A noisy histogram of the units' norms determines the clipping bound with the least expected
 * error. The estimates are corrected for the mean loss from clipping, and their variances include
 * the uncertainty of that correction.
 */
#pragma once

#include "proxy/releases/noisy_rounds.h"

/* An estimated count. If `variance` is zero, `value` is only a prediction, or zero. */
typedef struct {
    double value, variance;
} CountEstimate;

/* Combines the independent `measurement` into `estimate` by inverse-variance weighting. */
void count_estimate_add_measurement(CountEstimate *estimate, CountEstimate measurement);

/* The catalog items from which a release builds its itemsets. */
typedef struct {
    Dictionary *names;
    uint32_t *catalog_indexes; /* The ascending catalog index of each id of `names`. */
} SelectedItems;

/* The parameters of a measurement of listed itemsets. */
typedef struct {
    Rho rho;
    const SelectedItems *items;
    Itemset *itemsets; /* The measurement overwrites the counts of these itemsets. */
    size_t itemset_count;
    double reference_count; /* The count at which the error of an estimate is minimized. */
    double mean_support;    /* The predicted mean support of the itemsets. */
} ItemsetMeasurement;

/*
 * Each function spends exactly its rho. On failure, it records the error in `sites->budget`, which
 * cancels the job.
 */
[[nodiscard]] bool measurement_count_baskets(const ReleaseSites *sites, Rho rho,
                                             CountEstimate *basket_count);

/* Estimates each catalog item's count, with the least error near the item of rank `top`. */
[[nodiscard]] bool measurement_count_catalog(const ReleaseSites *sites, Rho rho, uint32_t top,
                                             CountEstimate *estimates);

/* Fills `estimates`, and refines `basket_count` if the measurement also counts the baskets. */
[[nodiscard]] bool measurement_count_itemsets(const ReleaseSites *sites,
                                              const ItemsetMeasurement *measurement,
                                              CountEstimate *estimates,
                                              CountEstimate *basket_count);
