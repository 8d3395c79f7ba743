/*
 * proxy/knowledge/index_cache.h: in-memory cache of saved rule indexes for recommendations.
 * Thread-safe.
 */
#pragma once

#include "common/knowledge/knowledge.h"

typedef struct {
    RuleIndex *index;
    char *version_name; /* The name of the indexed version, as PATH@N. */
    /* The version's container path and source dataset. `dataset` may be nullptr. */
    char *path, *dataset;
} CachedIndex;

typedef struct IndexCache IndexCache;

[[nodiscard]] IndexCache *index_cache_new(KnowledgeStore *knowledge, size_t max_bytes);
void index_cache_free(IndexCache *cache);

/*
 * Returns a new reference to the rule index for `version_ref`. The index reflects every knowledge
 * base write that has completed. Release the reference with cached_index_unref().
 */
CachedIndex *index_cache_get(IndexCache *cache, const char *version_ref, GError **error);
void cached_index_unref(void *cached_index);

/* Evicts indexes that have been unused for 30 minutes. */
void index_cache_expire(IndexCache *cache);
