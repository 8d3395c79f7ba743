/*
 * proxy/sites/version_check.h: reports each user and query to the sites, and fetches the sites'
 * data versions.
 *
 * One thread calls all sites concurrently. Requests that arrive during a check share the next
 * check, so every check starts after all the requests that it serves.
 */
#pragma once

#include "common/protocol/site.h"
#include "proxy/sites/site_registry.h"

/* The data versions that the sites reported. Immutable and reference-counted. */
typedef struct {
    /* Checksums over the versions and the notes of all sites. */
    char *versions_checksum, *notes_checksum;
    int64_t start_us; /* Start time of the check, since the Unix epoch. */
    uint32_t n_sites;
    int64_t snapshot_time_us[]; /* Timestamp of each site's data, in the dataset's site order. */
} SiteVersions;

SiteVersions *site_versions_ref(SiteVersions *site_versions);
void site_versions_unref(SiteVersions *site_versions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteVersions, site_versions_unref)

/* Builds the versions from the states of the opened `sites` (Site pointers). */
SiteVersions *site_versions_from_sites(const GPtrArray *sites, int64_t start_us);

typedef struct {
    const char *user;
    const Query *query;
    const char *query_line; /* Canonical query line, identical for equivalent queries. */
} Requester;

/* Batches concurrent version checks. Thread-safe. */
typedef struct VersionChecker VersionChecker;

[[nodiscard]] VersionChecker *version_checker_new(void);
void version_checker_free(VersionChecker *checker);

/*
 * Returns the current data versions of the sites of `dataset` listed in `sites`, or of all its
 * sites if `sites` is empty. `requester` is optional.
 */
SiteVersions *version_checker_get_versions(VersionChecker *checker, const Dataset *dataset,
                                           GStrv sites, const Requester *requester, Budget *budget,
                                           GError **error);
