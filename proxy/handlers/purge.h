/* proxy/handlers/purge.h: deletes results derived from data that a site has withdrawn. */
#pragma once

#include "proxy/soap/proxy.h"

/*
 * Deletes the cached results, job results and pages of `dataset` from memory and disk. Must be
 * called after the site has removed the data. Idempotent.
 */
bool purge_dataset(const Proxy *proxy, const char *dataset, GError **error);

/*
 * Calls `remove_data` through memberships_leave_after_removal(), and then purges `dataset`. Queries
 * that overlap the removal or the purge are retried afterwards.
 */
[[nodiscard]] bool purge_after_removal(const Proxy *proxy, const char *dataset,
                                       const SiteClient *site_client, RemovalKind kind,
                                       RemovalFunction remove_data, void *context, GError **error);
