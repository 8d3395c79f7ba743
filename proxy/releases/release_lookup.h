/*
 * proxy/releases/release_lookup.h: serves queries on differentially private datasets. The release
 * takes the place of the result cache for such a dataset.
 */
#pragma once

#include "proxy/cache/read_through.h"
#include "proxy/releases/release_store.h"

/* The outcome of release_lookup_execute(). The caller frees `result` and `job_name`. */
typedef struct {
    QueryResult *result; /* The result, or nullptr on failure. */
    char *job_name;      /* The name of the job that created the release, or nullptr. */
} ReleaseLookup;

/* Requests the policies of the sites that `request` selects, and returns whether any adds noise. */
bool release_lookup_is_private(const CacheRequest *request);

/*
 * Has the sites authorize `request`, and derives its result from the dataset's release, which is
 * created first if the dataset has none. Returns false, without setting `error`, if the selected
 * sites are not differentially private.
 */
bool release_lookup_execute(ReleaseStore *release_store, Cache *cache, const CacheRequest *request,
                            ReleaseLookup *lookup, GError **error);
