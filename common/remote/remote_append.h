/* common/remote/remote_append.h: appends a file or pipe to a stream, through a proxy. */
#pragma once

#include "common/remote/append_input.h"

/* The arguments of remote_append_send(). All members are borrowed. */
typedef struct {
    const char *dataset, *site;
    /* Optional. How long to retry while the site or the proxy is unreachable, such as "10s". */
    const char *retry_timeout;
    AppendInput input;
} AppendRequest;

/* The numbers of baskets that a site has acknowledged, by outcome. */
typedef struct {
    uint64_t n_accepted, n_duplicates, n_filtered, n_late, n_overload_dropped;
} AppendCounts;

/*
 * Sends the input of `request` in batches, and stores the totals in `counts`. After a partial
 * append, the last note of `client` states how to resume. `error` must not be nullptr.
 */
bool remote_append_send(ProxyClient *client, const AppendRequest *request, AppendCounts *counts,
                        Budget *budget, GError **error);

/* Returns a line such as "appended 5 baskets; 2 too late". Free the result with g_free(). */
[[nodiscard]] char *remote_append_format_counts(const AppendCounts *counts);
