/* proxy/cache/key.h: cache keys, which define when two queries are equivalent. */
#pragma once

#include "common/query/miner.h"
#include "proxy/sites/site_registry.h"

/* An immutable, reference-counted cache key. */
typedef struct {
    const Dataset *dataset;
    Query *query; /* The query without the options that do not affect the result. */
    char *query_line;
    char *key_group; /* The dataset name and the query line, without the threshold options. */
    /*
     * The options that select the input data, such as the sites. Every option that is not flagged
     * as selecting patterns is included, so a result is derived only from a cached result with the
     * same scope.
     */
    char *scope;
} CacheKey;

[[nodiscard]] CacheKey *cache_key_new(const Dataset *dataset, const Query *query);
CacheKey *cache_key_ref(CacheKey *key);
void cache_key_unref(CacheKey *key);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CacheKey, cache_key_unref)

/*
 * Returns the key of the itemsets query that is equivalent to `search`, on the dataset and scope of
 * `key`, or nullptr if no query can express `search`.
 */
CacheKey *cache_key_from_search(const CacheKey *key, const SearchSpec *search);

/*
 * Returns whether two keys of one key group have the same minimum count for `basket_count` baskets.
 */
bool cache_key_has_same_threshold(const CacheKey *a, const CacheKey *b, uint32_t basket_count);

/* Copies the threshold and execution options of `requested_query` to the equivalent query
 * `stored_query`. */
void cache_key_copy_run_options(Query *stored_query, const Query *requested_query);
