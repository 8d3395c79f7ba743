/* tests/unit/noisy_sites_fixture.h: the in-process sites of one differentially private release. */
#pragma once

#include "agent/privacy/aggregation_group.h"
#include "common/engine/federation.h"
#include "proxy/releases/noisy_rounds.h"

typedef struct {
    ReleaseSites release_sites;
    Rho charged_rho; /* The sum of all sites' charges. */
    Query *query;
    GPtrArray *sites;
    Federation *federation;
} NoisySites;

/* The limit for one release at each site of the fixture. */
constexpr Rho NOISY_SITES_MAX_RHO = 1000 * RHO_SCALE;

/*
 * Opens a release job at one site for each of the `site_count` `snapshots`, with the items of
 * `catalog` as their catalog. If `is_roster` is true, the sites mask their replies.
 */
NoisySites *noisy_sites_open(Snapshot *const *snapshots, uint32_t site_count, Snapshot *catalog,
                             bool is_roster);
void noisy_sites_free(NoisySites *noisy_sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NoisySites, noisy_sites_free)
