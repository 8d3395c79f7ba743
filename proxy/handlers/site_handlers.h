/* proxy/handlers/site_handlers.h: operation handlers for site administration. */
#pragma once

#include "common/soap/service.h"
#include "proxy/soap/proxy.h"

bool site_handlers_invite(ServerCall *call, const struct _fm__InviteSite *request,
                          struct _fm__InviteSiteResponse *response, GError **error);
bool site_handlers_list(ServerCall *call, const struct _fm__ListEnrolments *request,
                        struct _fm__ListEnrolmentsResponse *response, GError **error);
bool site_handlers_grant(ServerCall *call, const struct _fm__GrantDataset *request,
                         struct _fm__GrantDatasetResponse *response, GError **error);
bool site_handlers_revoke(ServerCall *call, const struct _fm__RevokeSite *request,
                          struct _fm__RevokeSiteResponse *response, GError **error);
bool site_handlers_withdraw(ServerCall *call, const struct _fm__WithdrawSite *request,
                            struct _fm__WithdrawSiteResponse *response, GError **error);

/*
 * Calls enrollment_service_withdraw(), then purges the results derived from the affected datasets.
 */
GStrv site_handlers_withdraw_and_purge(const Proxy *proxy, const char *site, const char *dataset,
                                       GError **error);
