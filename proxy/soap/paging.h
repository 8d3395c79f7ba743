/* proxy/soap/paging.h: returns a query result one page at a time. */
#pragma once

#include "common/soap/service.h"
#include "common/storage/page_index.h"

/* The prefixes of a page token's source for a result that is read from a page index. */
#define PAGE_SOURCE_JOB "job:"
#define PAGE_SOURCE_VERSION "saved:"

/* Validates `requested_size`, a request's pageSize, which may be nullptr. */
bool paging_check_size(const int *requested_size, GError **error);

/*
 * Builds the first page. Takes ownership of `query_result` and retains it for GetPage if there are
 * more pages. A purge of `dataset`, which may be nullptr, discards the retained result.
 */
bool paging_get_first_page(ServerCall *call, QueryResult *query_result, const char *dataset,
                           const int *requested_size, struct fm__Result **result, GError **error);

/* Sets `range` to the first page for `requested_size`, a request's pageSize or nullptr. */
bool paging_get_first_range(const int *requested_size, PageRange *range, GError **error);

/*
 * Builds the page `range` from `page`, and takes ownership of `page->result`. If `page` is from an
 * index, the token of the next page names `source`. Otherwise the result is retained for GetPage,
 * as by paging_get_first_page().
 */
bool paging_get_stored_page(ServerCall *call, ResultPage *page, const char *source,
                            const char *dataset, PageRange range, struct fm__Result **result,
                            GError **error);

/* Returns the source that the token of `request` names, and sets `range`. Free it with g_free(). */
[[nodiscard]] char *paging_parse_token(const struct _fm__GetPage *request, PageRange *range,
                                       GError **error);

/* Builds the page `range` of the result that is retained in memory under `id`. */
bool paging_get_retained_page(ServerCall *call, const char *id, PageRange range,
                              struct fm__Result **result, GError **error);
