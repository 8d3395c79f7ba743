/*
 * proxy/soap/soap_result.h: converts a page of a query result to the Result type of fedmine.wsdl.
 */
#pragma once

#include "common/query/query_result.h"
#include "common/soap/service.h"

/*
 * Returns up to `limit` patterns starting at `offset`. The page borrows from the ranked
 * `query_result`; its own memory is allocated from `budget` and is valid until the call ends.
 */
struct fm__Result *soap_result_build_page(ServerCall *call, const QueryResult *query_result,
                                          size_t offset, size_t limit, Budget *budget,
                                          GError **error);

/* Returns the privacy element of `result`, owned by `soap`, or nullptr for an exact result. */
struct fm__ResultPrivacy *soap_result_build_privacy(struct soap *soap, const QueryResult *result);

/* Sets the basket count, data version and timestamp of `site`. */
void soap_result_set_site_state(struct soap *soap, struct fm__Site *site, uint64_t basket_count,
                                const char *version, int64_t snapshot_time_us);

/*
 * Formats all rules of `result`, which has no per-site counts, as XML that is valid until the call
 * ends. Call budget_check() afterwards.
 */
char *soap_result_format_rules(ServerCall *call, const QueryResult *result, Budget *budget);
