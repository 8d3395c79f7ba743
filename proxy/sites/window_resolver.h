/*
 * proxy/sites/window_resolver.h: resolves a relative time window to the same range for all sites.
 */
#pragma once

#include "common/soap/soap_types.h"
#include "proxy/sites/agent_request.h"

/*
 * If the window of `query` is relative to the newest basket, fetches each site's newest basket time
 * and replaces the window with an absolute time range, which later appends do not shift.
 */
bool window_resolver_resolve_bounds(const Dataset *dataset, Query *query, Budget *budget,
                                    GError **error);

/*
 * Returns the SiteClient pointers that `query` selects. The caller frees the array but not its
 * elements.
 */
GPtrArray *stream_select_sites(const Dataset *dataset, const Query *query, GError **error);

/* Returns whether `query` may continue without a site that failed with `failure`. */
bool stream_can_skip_site(const Query *query, const GError *failure);

/*
 * Calls DescribeStream at a site. The response is owned by `*client_call`, which the caller frees.
 */
const struct _site__DescribeStreamResponse *stream_describe_at_site(AgentRequest *agent_request,
                                                                    const char *dataset,
                                                                    ClientCall **client_call,
                                                                    GError **error);
