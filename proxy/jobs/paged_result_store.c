#include "proxy/jobs/paged_result_store.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/lru_cache.h"
#include "common/crypto/secret.h"

/*
 * The fixed overhead charged per result in addition to its budget's used bytes, which bounds the
 * number of small results.
 */
enum { RESULT_OVERHEAD_BYTES = 16 << 10 };

const Setting paging_settings[] = {
    {"page-expiry", SETTING_NUMBER, offsetof(PagingLimits, expiry_s), "600"},
    {"page-memory", SETTING_BYTES, offsetof(PagingLimits, max_bytes), "1G"},
    {0},
};

struct PagedResultStore {
    PagingLimits limits;
    LruCache *results;
};

SharedResult *shared_result_new(QueryResult *result, const char *user)
{
    SharedResult *shared_result = g_atomic_rc_box_new0(SharedResult);
    *shared_result =
        (SharedResult){.result = result, .id = secret_generate_token(), .user = g_strdup(user)};
    return shared_result;
}

static void shared_result_clear(void *pointer)
{
    SharedResult *shared_result = pointer;
    query_result_free(shared_result->result);
    g_free(shared_result->id);
    g_free(shared_result->dataset);
    g_free(shared_result->user);
}

void shared_result_unref(void *shared_result)
{
    g_atomic_rc_box_release_full(shared_result, shared_result_clear);
}

PagedResultStore *paged_result_store_new(const PagingLimits *limits)
{
    PagedResultStore *store = g_new(PagedResultStore, 1);
    *store = (PagedResultStore){
        *limits, lru_cache_new(limits->max_bytes, g_atomic_rc_box_acquire, shared_result_unref)};
    return store;
}

void paged_result_store_free(PagedResultStore *store)
{
    if (store != nullptr)
        lru_cache_free(store->results);
    g_free(store);
}

/*
 * Returns the LRU cache key of the result `id`. The key includes `user`, so that a user cannot look
 * up another user's result.
 */
static char *build_key(const char *id, const char *user)
{
    return g_strdup_printf("%zu:%s%s", strlen(user), user, id);
}

void paged_result_store_add(PagedResultStore *store, SharedResult *shared_result)
{
    g_autofree char *key = build_key(shared_result->id, shared_result->user);
    /* A single result larger than page-memory is retained until the next result is added. */
    size_t bytes = shared_result->result->budget->used_bytes + RESULT_OVERHEAD_BYTES;
    lru_cache_put(store->results, key, strlen(key), shared_result,
                  MIN(bytes, store->limits.max_bytes));
}

SharedResult *paged_result_store_find(PagedResultStore *store, const char *id, const char *user,
                                      GError **error)
{
    g_autofree char *key = build_key(id, user);
    SharedResult *shared_result = lru_cache_find(store->results, key, strlen(key));
    if (shared_result == nullptr)
        error_set(error, ERROR_NOT_FOUND,
                  "page not found; a result expires %" PRIu64
                  " s after its last read (page-expiry) or is evicted under memory pressure "
                  "(page-memory, max-memory); repeat the query",
                  store->limits.expiry_s);
    return shared_result;
}

void paged_result_store_expire(PagedResultStore *store)
{
    lru_cache_expire(store->results, store->limits.expiry_s);
}

static bool is_from_dataset([[maybe_unused]] const void *key, const void *shared_result,
                            const void *dataset)
{
    return g_strcmp0(((const SharedResult *)shared_result)->dataset, dataset) == 0;
}

void paged_result_store_purge(PagedResultStore *store, const char *dataset)
{
    lru_cache_remove_matching(store->results, is_from_dataset, dataset);
}
