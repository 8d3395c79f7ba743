#include "proxy/soap/paging.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "proxy/soap/proxy.h"
#include "proxy/soap/soap_result.h"

enum { DEFAULT_PAGE_SIZE = 10000, MAX_PAGE_SIZE = 100000 };

static bool read_page_size(const int *requested_size, guint64 *page_size, GError **error)
{
    if (requested_size == nullptr)
        return true;
    *page_size = (guint64)*requested_size;
    return (*requested_size >= 1 && *requested_size <= MAX_PAGE_SIZE) ||
           error_set(error, ERROR_BAD_REQUEST, "pageSize must be from 1 to %d", MAX_PAGE_SIZE);
}

bool paging_check_size(const int *requested_size, GError **error)
{
    guint64 page_size = 0;
    return read_page_size(requested_size, &page_size, error);
}

bool paging_get_first_range(const int *requested_size, PageRange *range, GError **error)
{
    *range = (PageRange){0, DEFAULT_PAGE_SIZE};
    return read_page_size(requested_size, &range->limit, error);
}

/* A page token is "source.offset.size", so reading a page is idempotent. */
static struct fm__Result *build_page(ServerCall *call, const ResultPage *page, const char *source,
                                     PageRange range, GError **error)
{
    const Proxy *proxy = call->context;
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    uint64_t offset = MIN(range.offset, page->total_count);
    struct fm__Result *result = soap_result_build_page(
        call, page->result, offset - page->first_index, range.limit, budget, error);
    if (result == nullptr)
        return nullptr;
    result->offset = (LONG64)offset;
    result->total = (LONG64)page->total_count;
    if (offset + range.limit < page->total_count)
        result->nextPage = server_call_take_ownership(
            call,
            g_strdup_printf("%s.%" PRIu64 ".%" PRIu64, source, offset + range.limit, range.limit),
            g_free);
    return result;
}

bool paging_get_stored_page(ServerCall *call, ResultPage *page, const char *source,
                            const char *dataset, PageRange range, struct fm__Result **result,
                            GError **error)
{
    const Proxy *proxy = call->context;
    /* Pages are bound to the user's current permissions and become invalid when those change. */
    g_autofree char *user_fingerprint = accounts_get_fingerprint(proxy->accounts, call->user);
    SharedResult *shared_result = server_call_take_ownership(
        call, shared_result_new(page->result, user_fingerprint), shared_result_unref);
    shared_result->dataset = g_strdup(dataset);
    *result =
        build_page(call, page, page->is_from_index ? source : shared_result->id, range, error);
    page->result = nullptr;
    if (*result != nullptr && (*result)->nextPage != nullptr && !page->is_from_index)
        paged_result_store_add(proxy->paged_results, shared_result);
    return *result != nullptr;
}

bool paging_get_first_page(ServerCall *call, QueryResult *query_result, const char *dataset,
                           const int *requested_size, struct fm__Result **result, GError **error)
{
    g_auto(ResultPage) page = {.result = query_result};
    PageRange range = {};
    if (!paging_get_first_range(requested_size, &range, error) ||
        !query_result_rank(query_result, error))
        return false;
    page.total_count = query_result_get_size(query_result);
    return paging_get_stored_page(call, &page, nullptr, dataset, range, result, error);
}

/* Removes the final ".NUMBER" from `token` and stores it in `*number`, if it is within bounds. */
static bool pop_number(char *token, uint64_t min_value, uint64_t max_value, uint64_t *number)
{
    char *separator = strrchr(token, '.');
    if (separator == nullptr)
        return false;
    *separator = '\0';
    return g_ascii_string_to_unsigned(separator + 1, 10, min_value, max_value, number, nullptr);
}

char *paging_parse_token(const struct _fm__GetPage *request, PageRange *range, GError **error)
{
    g_autofree char *source = g_strdup(request->token != nullptr ? request->token : "");
    if (!pop_number(source, 1, MAX_PAGE_SIZE, &range->limit) ||
        !pop_number(source, 0, INT64_MAX, &range->offset)) {
        error_set(error, ERROR_BAD_REQUEST, "token: must be the unmodified nextPage of a result");
        return nullptr;
    }
    return read_page_size(request->pageSize, &range->limit, error) ? g_steal_pointer(&source)
                                                                   : nullptr;
}

bool paging_get_retained_page(ServerCall *call, const char *id, PageRange range,
                              struct fm__Result **result, GError **error)
{
    const Proxy *proxy = call->context;
    g_autofree char *user_fingerprint = accounts_get_fingerprint(proxy->accounts, call->user);
    SharedResult *shared_result =
        paged_result_store_find(proxy->paged_results, id, user_fingerprint, error);
    if (shared_result == nullptr)
        return false;
    server_call_take_ownership(call, shared_result, shared_result_unref);
    server_call_set_audit_subject(call, shared_result->dataset, nullptr);
    ResultPage page = {shared_result->result,
                       .total_count = query_result_get_size(shared_result->result)};
    *result = build_page(call, &page, id, range, error);
    return *result != nullptr;
}
