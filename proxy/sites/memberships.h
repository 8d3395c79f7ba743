/*
 * proxy/sites/memberships.h: records which sites have joined or left a dataset at run time.
 *
 * The proxy persists the memberships, because an unreachable site cannot report which datasets it
 * belongs to.
 */
#pragma once

#include "proxy/sites/site_registry.h"
#include "proxy/sites/site_store.h"

/* The persistent dataset memberships of sites. Thread-safe. */
typedef struct Memberships Memberships;

/*
 * Applies the stored memberships to `site_registry`. Both arguments must outlive the returned
 * object.
 */
[[nodiscard]] Memberships *memberships_open(Store *store, SiteRegistry *site_registry,
                                            GError **error);
void memberships_free(Memberships *memberships);

/*
 * Applies the stored memberships to `staged_registry`, then commits the result to the live site
 * registry.
 */
bool memberships_reload(Memberships *memberships, SiteRegistry *staged_registry, GError **error);

/*
 * Checks that data may be sent to a site that is not yet a member of `dataset`. Fails if the site
 * was withdrawn, if the dataset is private, or if a new dataset would exceed the dataset limit.
 */
bool memberships_check_admission(Memberships *memberships, const char *dataset,
                                 const SiteClient *site_client, Budget *budget, GError **error);

/*
 * Adds `site_client`, which has stored an upload or a batch, to `dataset`, unless the site is
 * already a member or `is_deleted` reports that a removal has erased the stored data.
 */
bool memberships_join_unless_deleted(Memberships *memberships, const char *dataset,
                                     const SiteClient *site_client,
                                     bool (*is_deleted)(void *context), void *context,
                                     GError **error);

/*
 * memberships_leave_after_removal() calls `remove_data` and, if no upload remains, removes the site
 * from `dataset` if it joined at run time. Joins are blocked during the call, so an upload that
 * completes just after the removal adds the site again.
 */
typedef bool (*RemovalFunction)(void *context, bool *is_empty, GError **error);
bool memberships_leave_after_removal(Memberships *memberships, const char *dataset,
                                     const SiteClient *site_client, RemovalFunction remove_data,
                                     void *context, GError **error);

/*
 * Records the `datasets` that an enrolled site advertises. The site joins each dataset that was
 * granted to it, or whose name has never been used or granted. The remaining names are appended to
 * `pending_datasets` as borrowed strings.
 */
bool memberships_record_advertised(Memberships *memberships, const SiteClient *site_client,
                                   char *const *datasets, GPtrArray *pending_datasets,
                                   GError **error);

/*
 * Grants `dataset` to `site`. The site joins immediately if it advertises the dataset or is listed
 * in the configuration file; otherwise it joins when it first advertises the dataset.
 */
bool memberships_grant(Memberships *memberships, const char *dataset, const char *site,
                       GError **error);

/*
 * Removes `site` from `dataset`, or from all datasets if `dataset` is nullptr, until the site is
 * granted them again. Returns the names of the affected datasets, including those withdrawn by
 * earlier calls; the caller frees them with g_strfreev().
 */
GStrv memberships_withdraw(Memberships *memberships, const char *dataset, const char *site,
                           GError **error);

/*
 * Marks a site as verified. After a restore without the previous state, each site is unverified and
 * has a placeholder in every dataset. This function replaces the placeholders with memberships in
 * `datasets`, for which the site reported uploads or a stream, and removes the site from
 * `emptied_datasets`. Fails with ERROR_BUSY if a removal has run since `removal_checkpoint`, which
 * must be read before the site's report.
 */
[[nodiscard]] bool memberships_verify_site(Memberships *memberships, const SiteClient *site_client,
                                           char *const *datasets, char *const *emptied_datasets,
                                           RemovalCheckpoint removal_checkpoint, GError **error);
