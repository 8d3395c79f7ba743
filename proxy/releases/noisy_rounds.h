/*
 * proxy/releases/noisy_rounds.h: the rounds of a release; see common/protocol/noisy_steps.h. On
 * failure, each function records the error in `sites->budget`, which cancels the job.
 */
#pragma once

#include "common/privacy/zcdp.h"
#include "common/protocol/round.h"
#include "common/query/miner.h"

/* The open sites of one release job. */
typedef struct {
    /* The differentially private sites: those of a roster, those outside a roster, or both. */
    SiteGroup *groups[2];
    uint32_t group_count;
    Miner *exact_miner; /* The sites that disclose exact counts, or nullptr if there are none. */
    bool has_persons;   /* Whether the unit of any site is a person. */
    Budget *budget;
    uint32_t catalog_size; /* Set by noisy_rounds_open(). */
} ReleaseSites;

/* Checks that the sites have the same catalog, and then makes each site charge `rho`. */
[[nodiscard]] bool noisy_rounds_open(ReleaseSites *sites, Rho rho);

/* Returns the names of the items with the `index_count` distinct `catalog_indexes`, or nullptr. */
[[nodiscard]] Dictionary *noisy_rounds_fetch_names(const ReleaseSites *sites,
                                                   const uint32_t *catalog_indexes,
                                                   uint32_t index_count);

typedef struct {
    StepCode code; /* STEP_NOISY_NORMS or STEP_NOISY_COUNTS. */
    Rho rho;
    uint32_t bin_count_or_bound;
    const Buffer *candidate_list; /* The encoded list, or nullptr to reuse the previous list. */
} NoisyStep;

/* Runs `step`, and stores the totals of its `length` values over all groups in `totals`. */
[[nodiscard]] bool noisy_rounds_sum(const ReleaseSites *sites, NoisyStep step, size_t length,
                                    double *totals);

/* Returns the noise variance of each total of a step with the cost `rho` and `squared_bound`. */
double noisy_rounds_get_variance(const ReleaseSites *sites, Rho rho, uint32_t squared_bound);
