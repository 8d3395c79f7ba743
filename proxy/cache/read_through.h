/*
 * proxy/cache/read_through.h: read-through caching of queries: looks up a valid cached result, and
 * stores a newly mined result.
 */
#pragma once

#include "common/engine/federation.h"
#include "proxy/cache/single_flight.h"
#include "proxy/cache/site_authorization.h"

/* A read-through layer over a Cache. Thread-safe. */
typedef struct ReadThroughCache ReadThroughCache;

[[nodiscard]] ReadThroughCache *read_through_new(Cache *cache,
                                                 SiteAuthorizationCache *authorizations);
void read_through_free(ReadThroughCache *read_through);

typedef struct {
    const Dataset *dataset;
    const char *user;
    const Query *query;
    const Hierarchy *hierarchy; /* The item hierarchy, or nullptr if the query does not need it. */
    Budget *budget;
    /* Whether the cache itself is refreshing the entry, which does not count as an access. */
    bool is_background_refresh;
    /*
     * Whether this request blocks other requests, so it must not wait for an identical in-flight
     * query.
     */
    bool is_exclusive;
    bool is_update_disabled; /* Whether to mine without a margin, and without updating a basis. */
    /* Optional. Receives the result in result_pack() format if the cache has serialized it. */
    GBytes **packed;
} CacheRequest;

/* The state of one request between read_through_look_up() and read_through_end_lookup(). */
typedef struct {
    int64_t lookup_start_us; /* The steady clock time at which the lookup started. */
    /* Whether a margin or an update has used resources that the query itself does not require. */
    bool has_update_overhead;
    /* The remaining fields are private. */
    ReadThroughCache *read_through;
    const CacheRequest *request;
    CacheKey *key;
    uint64_t epoch;
    /*
     * The in-flight query that this request registered, on which identical requests wait, or
     * nullptr.
     */
    InFlightQuery *in_flight_query;
    Federation *federation;
    CachedResult mined_result;
    int64_t mining_start_us;
    CacheKey *basis_key;
    CachedResult basis_result;
    /* The data fingerprint that the sites reported during the lookup, or nullptr. */
    char *current_fingerprint;
    /* The entry that read_through_begin_update() selected, and its unpacked result. */
    CacheEntry *stale_entry;
    QueryResult *stale_basis;
    int64_t basis_mining_time_us; /* The mining time of the basis of an updated result. */
    bool has_data_changed;        /* Whether the cache has a basis of earlier data for the query. */
    bool is_margin_disabled;      /* Whether that basis costs more to update than to mine. */
    /* The federation's own Miner.search, while the lookup has replaced it. */
    typeof(((Miner *)nullptr)->search) search_at_sites;
} CacheLookup;

/*
 * Initializes `lookup`, which borrows `request`. Returns a valid cached result or the result of an
 * identical in-flight query, which the caller frees. Returns nullptr on a cache miss or on failure;
 * a failure is recorded in `request->budget`, which cancels the job.
 */
[[nodiscard]] QueryResult *read_through_look_up(ReadThroughCache *read_through,
                                                const CacheRequest *request, CacheLookup *lookup);

/*
 * Records the data versions of `federation` and registers a callback for its itemset searches.
 * `start_us` is the steady clock time at which opening `federation` began. Must be called before
 * mining. A failure is recorded in the request's budget, which cancels the job.
 */
void read_through_register_observer(CacheLookup *lookup, Federation *federation, int64_t start_us);

/*
 * Selects a cached basis of earlier data from which the missed request may be updated. Returns the
 * budget for the job of read_through_update_result(), which the caller unrefs, or nullptr if the
 * request must be mined. A failure of that job does not cancel the request.
 */
[[nodiscard]] Budget *read_through_begin_update(CacheLookup *lookup);

/*
 * Updates the selected basis to the data of `federation`, and derives the request's result from it.
 * Call read_through_register_observer() before, and read_through_store() afterwards. Returns
 * nullptr if the request must be mined, in a new job.
 */
[[nodiscard]] QueryResult *read_through_update_result(CacheLookup *lookup, Federation *federation);

/* Returns the number of results that were derived from an incrementally updated basis. */
uint64_t read_through_count_updates(const ReadThroughCache *read_through);

/*
 * Stores `result`, mined by the federation passed to read_through_register_observer(), if
 * cache_should_store() accepts it.
 */
void read_through_store(CacheLookup *lookup, QueryResult *result);

/* Passes any mined result to the requests that wait for it, and frees the members of `lookup`. */
void read_through_end_lookup(CacheLookup *lookup);

/* Returns the current data fingerprint for `request`, without sending the query to the sites. */
char *read_through_get_fingerprint(ReadThroughCache *read_through, const CacheRequest *request,
                                   GError **error);
