/*
 * tests/unit/private_sites_fixture.h: in-process sites of a private dataset that record all their
 * messages.
 */
#pragma once

#include "agent/privacy/masked_job.h"
#include "tests/unit/random_baskets.h"

typedef struct {
    uint32_t n_sites;
    AggregationGroup *groups[BASKETS_MAX_SITES];
    Snapshot *snapshots[BASKETS_MAX_SITES];
    /* The GBytes messages of the latest job, in order if the job is single-threaded. */
    GPtrArray *steps, *replies[BASKETS_MAX_SITES];
    /* Optional. Modifies a step before it is delivered to a site. */
    void (*mutate_step)(uint32_t site, GByteArray *step);
} PrivateSitesFixture;

/*
 * Creates the sites of `dataset`, or one site with all baskets if `is_pooled` is true. Adds empty
 * sites until there are at least three sites.
 */
PrivateSitesFixture *private_sites_fixture_new(const RandomBaskets *dataset, bool is_pooled);
void private_sites_fixture_free(PrivateSitesFixture *fixture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PrivateSitesFixture, private_sites_fixture_free)

/* Returns unopened sites for one job. */
GPtrArray *private_sites_fixture_create_sites(PrivateSitesFixture *fixture, Budget *budget);
