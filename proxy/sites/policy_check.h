/*
 * proxy/sites/policy_check.h: requests the sites' policy for a dataset, without reading any data.
 */
#pragma once

#include "proxy/sites/soap_site.h"

/*
 * Requests authorization from the sites of `dataset` listed in `site_names`, or from all if the
 * list is empty or nullptr, waiting at most `timeout_s` for each. `site_query` is optional. Returns
 * the Site pointers of the sites that authorized the request; only `floor`, `masked` and `privacy`
 * of their state are valid, and they must not outlive `spec`. If any site did not authorize the
 * request, sets `failure`; a rejection takes precedence over an unavailable site.
 */
GPtrArray *policy_check_request(const Dataset *dataset, GStrv site_names, const JobSpec *spec,
                                const SiteQuery *site_query, uint64_t timeout_s, GError **failure);

/*
 * Returns whether `failure` indicates an unreachable or busy site rather than a policy rejection.
 */
bool policy_check_is_unavailable(const GError *failure);

/*
 * Checks that `site_client` may join `dataset`. Fails unless a current site of `dataset` reports
 * that the dataset is not private.
 */
bool policy_check_admission(const Dataset *dataset, const SiteClient *site_client, Budget *budget,
                            GError **error);

/* Returns the longest site-timeout among the sites of `dataset`. */
uint64_t policy_check_get_timeout_s(const Dataset *dataset);
