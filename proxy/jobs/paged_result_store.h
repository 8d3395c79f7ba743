/*
 * proxy/jobs/paged_result_store.h: retains results temporarily so that their later pages can be
 * read.
 */
#pragma once

#include "common/config/settings.h"
#include "common/query/query_result.h"

typedef struct {
    uint64_t expiry_s, max_bytes;
} PagingLimits;

/* Settings of the [pages] section. */
extern const Setting paging_settings[];

/* A ranked, reference-counted result that threads can share. */
typedef struct {
    QueryResult *result;
    char *id;
    char *dataset; /* The mined dataset, for paged_result_store_purge(). May be nullptr. */
    char *user;    /* The user who owns the result. Private to this module. */
} SharedResult;

/* Creates a SharedResult for `user`, and takes ownership of `result`. */
[[nodiscard]] SharedResult *shared_result_new(QueryResult *result, const char *user);
void shared_result_unref(void *shared_result);

/* An LRU store of shared results. Thread-safe. */
typedef struct PagedResultStore PagedResultStore;

[[nodiscard]] PagedResultStore *paged_result_store_new(const PagingLimits *limits);
void paged_result_store_free(PagedResultStore *store);

/*
 * Adds a reference to `shared_result` to `store`. Evicts the least recently read other results if
 * the size limit is exceeded.
 */
void paged_result_store_add(PagedResultStore *store, SharedResult *shared_result);

/* Returns a new reference to the result `id` of `user`, or nullptr with ERROR_NOT_FOUND. */
SharedResult *paged_result_store_find(PagedResultStore *store, const char *id, const char *user,
                                      GError **error);

void paged_result_store_expire(PagedResultStore *store);
void paged_result_store_purge(PagedResultStore *store, const char *dataset);
