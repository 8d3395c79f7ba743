/* proxy/sites/soap_site.h: a Site implementation that calls a remote agent over SOAP. */
#pragma once

#include "common/protocol/site.h"
#include "proxy/sites/site_registry.h"

/* The job parameters sent to every site. All fields must outlive the sites. */
typedef struct {
    const char *name;
    const char *dataset;
    const char *user;
    const Query *query;
    Budget *budget;
    /* Operation name for the site's policy, or nullptr to use the query's kind. */
    const char *operation;
} JobSpec;

[[nodiscard]] Site *soap_site_new(const SiteClient *site_client, const JobSpec *spec);

/* Returns an array that owns one Site for each site of `dataset`. */
[[nodiscard]] GPtrArray *soap_sites_new(const Dataset *dataset, const JobSpec *spec);

typedef struct {
    char *user;
    Query *query;
    int request_count;
} SiteQuery;

/*
 * Sends `site_queries`, a list of SiteQuery, to `site` without opening a job;
 * soap_site_end_version_check() then fills in `site->state`. The site's JobSpec needs only
 * `dataset` and `budget`. The caller frees the returned call.
 */
ClientCall *soap_site_begin_version_check(Site *site, const GList *site_queries, GError **error);
bool soap_site_end_version_check(Site *site, ClientCall *client_call, GError **error);

/*
 * Starts a Confirm call for which the site checks only its policy, reads no data and must reply
 * within `timeout_s`. `site_query` is optional.
 */
ClientCall *soap_site_begin_policy_check(Site *site, const SiteQuery *site_query,
                                         uint64_t timeout_s, GError **error);

/* The current state of a dataset at one site. Release it with site_description_clear(). */
typedef struct {
    SiteState state;
    uint64_t item_count;
} SiteDescription;

bool soap_site_describe(const SiteClient *site_client, const char *dataset, Budget *budget,
                        SiteDescription *description, GError **error);
void site_description_clear(SiteDescription *description);
