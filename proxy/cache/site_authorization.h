/*
 * proxy/cache/site_authorization.h: site authorization for cached results served under --max-age.
 * Thread-safe.
 *
 * Such a result needs no version check, but the sites must still authorize the request. For an
 * unreachable site, the last decision remains in effect. Therefore, once a site rejects a request,
 * changes its minimum cell size or becomes private, --max-age no longer accepts results that were
 * cached earlier.
 */
#pragma once

#include "proxy/cache/cache.h"

typedef struct SiteAuthorizationCache SiteAuthorizationCache;

[[nodiscard]] SiteAuthorizationCache *site_authorization_new(Cache *cache);
void site_authorization_free(SiteAuthorizationCache *authorizations);

/*
 * Records the outcome of a request to the sites that started at `start_us`: the reported state of
 * each of `sites` (Site pointers), and `failure`, which may be nullptr.
 */
void site_authorization_update(SiteAuthorizationCache *authorizations, const Dataset *dataset,
                               const GPtrArray *sites, const GError *failure, int64_t start_us);

/*
 * Requests authorization for `requester` from the sites of `dataset`, unless a recent grant is
 * cached. Returns the minimum `checked_us` of a result that may be served under --max-age, or
 * INT64_MAX if a site rejects the request or has a minimum cell size.
 */
int64_t site_authorization_request(SiteAuthorizationCache *authorizations, const Dataset *dataset,
                                   const Requester *requester, Budget *budget);
