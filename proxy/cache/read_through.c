#include "proxy/cache/read_through.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/base/steady_clock.h"
#include "common/protocol/round.h"
#include "common/query/itemset_storage.h"
#include "common/query/result_codec.h"
#include "common/query/rule_list.h"
#include "proxy/cache/basis_update.h"
#include "proxy/cache/margin_search.h"
#include "proxy/cache/subsumption.h"
#include "proxy/cache/tree_filter.h"

enum {
    SERIALIZED_PATTERN_BYTES = 12, /* Approximate serialized size of one pattern. */
    /*
     * Maximum number of identical in-flight queries that a request waits for. The second such query
     * started after the request arrived, so its result is usable unless the query failed.
     */
    MAX_WAIT_COUNT = 2,
};

struct ReadThroughCache {
    Cache *cache;
    SiteAuthorizationCache *authorizations;
    VersionChecker *version_checker;
    SingleFlight *single_flight;
    _Atomic uint64_t update_count;
};

ReadThroughCache *read_through_new(Cache *cache, SiteAuthorizationCache *authorizations)
{
    ReadThroughCache *read_through = g_new(ReadThroughCache, 1);
    *read_through =
        (ReadThroughCache){cache, authorizations, version_checker_new(), single_flight_new(), 0};
    return read_through;
}

void read_through_free(ReadThroughCache *read_through)
{
    if (read_through == nullptr)
        return;
    version_checker_free(read_through->version_checker);
    single_flight_free(read_through->single_flight);
    g_free(read_through);
}

/* Returns a fingerprint of all the data that the result depends on. */
static char *compute_fingerprint(const CacheRequest *request, const SiteVersions *site_versions,
                                 GError **error)
{
    /*
     * Omit the notes for a query with a time range: its job's notes differ from those that a
     * version check of the full data returns.
     */
    const char *notes = request->query->from.is_set || request->query->before.is_set
                            ? ""
                            : site_versions->notes_checksum;
    if (request->hierarchy == nullptr)
        return g_strconcat(site_versions->versions_checksum, notes, nullptr);
    g_auto(Buffer) packed = {.budget = request->budget};
    hierarchy_pack(request->hierarchy, &packed);
    if (!budget_check(request->budget, error))
        return nullptr;
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, packed.data, packed.size);
    return g_strconcat(site_versions->versions_checksum, notes, digest, nullptr);
}

char *read_through_get_fingerprint(ReadThroughCache *read_through, const CacheRequest *request,
                                   GError **error)
{
    g_autoptr(SiteVersions) site_versions =
        version_checker_get_versions(read_through->version_checker, request->dataset,
                                     request->query->sites, nullptr, request->budget, error);
    return site_versions != nullptr ? compute_fingerprint(request, site_versions, error) : nullptr;
}

static size_t estimate_result_bytes(const QueryResult *result)
{
    const Tree *tree = query_result_get_itemset_tree(result);
    return tree != nullptr ? tree_count_bytes(tree)
                           : query_result_get_size(result) * SERIALIZED_PATTERN_BYTES;
}

/* Returns a child of `job_budget` for optional work, whose failure does not cancel the job. */
static Budget *new_scratch_budget(Budget *job_budget)
{
    Budget *scratch = budget_new_child(job_budget, job_budget->memory_limit_bytes);
    scratch->result_limit = UINT64_MAX;
    return scratch;
}

/*
 * Serializes `query_result` into `cached_result` under a separate budget, so that a caching failure
 * never fails the query.
 */
static bool pack_result(const CacheLookup *lookup, const QueryResult *query_result,
                        CachedResult *cached_result)
{
    g_autoptr(Budget) budget = new_scratch_budget(lookup->request->budget);
    g_auto(Buffer) out = {.budget = budget};
    void *bytes = result_pack(query_result, &out, nullptr)
                      ? budget_realloc(budget, out.data, out.size, 1)
                      : nullptr;
    if (bytes == nullptr)
        return false;
    out.data = nullptr;
    cached_result->packed = g_bytes_new_with_free_func(bytes, out.size, budget_free, bytes);
    cached_result->size_bytes = out.size;
    return true;
}

/*
 * Records the access, and stores a result that is not yet cached if cache_should_store() accepts
 * it.
 */
static void store_result(const CacheLookup *lookup, QueryResult *query_result,
                         CachedResult *cached_result, bool has_waiters)
{
    Cache *cache = lookup->read_through->cache;
    if (!lookup->request->is_background_refresh)
        query_result->access_count = cache_record_access(cache, lookup->key, lookup->request->user,
                                                         query_result->baskets, lookup->epoch);
    if (cached_result == nullptr || !query_result->is_complete)
        return;
    cached_result->size_bytes = estimate_result_bytes(query_result);
    bool should_store = cache_should_store(cache, lookup->key, cached_result);
    if (!(should_store || has_waiters) || !pack_result(lookup, query_result, cached_result))
        return;
    if (should_store)
        cache_put(cache, lookup->key, cached_result, lookup->epoch);
    if (lookup->request->packed != nullptr)
        *lookup->request->packed = g_bytes_ref(cached_result->packed);
}

static QueryResult *unpack_result(const CachedResult *cached_result, Budget *budget)
{
    size_t size = 0;
    const void *bytes = g_bytes_get_data(cached_result->packed, &size);
    g_autoptr(QueryResult) query_result = result_unpack(bytes, size, budget, nullptr);
    /*
     * Treat an entry with outdated adjusted p-values or item spellings like a corrupt entry, so
     * that the query is mined again.
     */
    return query_result != nullptr && !query_result_has_legacy_correction(query_result) &&
                   !item_dictionary_has_no_break_space(query_result->items)
               ? g_steal_pointer(&query_result)
               : nullptr;
}

/* Adapts a result that was mined for another request to the request of `lookup`. */
static void adapt_cached_result(const CacheLookup *lookup, QueryResult *result,
                                const SiteVersions *site_versions)
{
    cache_key_copy_run_options(result->query, lookup->request->query);
    result->is_cached = true;
    result->n_rounds = result->wire_bytes = 0;
    for (uint32_t i = 0;
         site_versions != nullptr && i < MIN(result->n_sites, site_versions->n_sites); i++)
        result->sites[i].snapshot_time_us = site_versions->snapshot_time_us[i];
}

static QueryResult *derive_from_basis(const CacheLookup *lookup, const CacheEntry *basis_entry,
                                      SiteVersions *site_versions)
{
    const CacheRequest *request = lookup->request;
    g_autoptr(Budget) scratch_budget = new_scratch_budget(request->budget);
    g_autoptr(QueryResult) basis_result = unpack_result(&basis_entry->result, scratch_budget);
    if (basis_result == nullptr && !budget_is_stopped(scratch_budget))
        cache_discard_result(lookup->read_through->cache, basis_entry);
    int64_t start_us = g_get_monotonic_time();
    QueryResult *query_result =
        basis_result != nullptr
            ? subsumption_derive_result(basis_result, basis_entry->result.mining_time_us,
                                        request->query, request->budget)
            : nullptr;
    if (query_result == nullptr)
        return nullptr;
    cache_touch(lookup->read_through->cache, basis_entry, true, site_versions);
    SiteVersions *latest_versions =
        site_versions != nullptr ? site_versions : basis_entry->result.site_versions;
    adapt_cached_result(lookup, query_result, latest_versions);
    g_auto(CachedResult) derived_cached_result = {
        .fingerprint = g_strdup(basis_entry->result.fingerprint),
        .basket_count = query_result->baskets,
        .mining_time_us = g_get_monotonic_time() - start_us,
        .checked_us =
            site_versions != nullptr ? site_versions->start_us : basis_entry->result.checked_us};
    store_result(lookup, query_result, &derived_cached_result, false);
    return query_result;
}

static QueryResult *load_equivalent_result(const CacheLookup *lookup,
                                           const CachedResult *cached_result,
                                           const SiteVersions *site_versions)
{
    QueryResult *query_result = unpack_result(cached_result, lookup->request->budget);
    if (query_result != nullptr) {
        adapt_cached_result(lookup, query_result,
                            site_versions != nullptr ? site_versions
                                                     : cached_result->site_versions);
        store_result(lookup, query_result, nullptr, false);
    }
    return query_result;
}

static QueryResult *load_from_cache(const CacheLookup *lookup, CacheValidity validity,
                                    SiteVersions *site_versions)
{
    Cache *cache = lookup->read_through->cache;
    const Budget *budget = lookup->request->budget;
    g_autoptr(GPtrArray) entries = cache_find(cache, lookup->key, validity);
    QueryResult *result = nullptr;
    for (guint i = 0; i < entries->len && result == nullptr && !budget_is_stopped(budget); i++) {
        CacheEntry *entry = entries->pdata[i];
        if (!cache_load_result(cache, entry))
            continue;
        if (strcmp(entry->key->key_group, lookup->key->key_group) != 0 ||
            !cache_key_has_same_threshold(entry->key, lookup->key, entry->result.basket_count)) {
            result = derive_from_basis(lookup, entry, site_versions);
            continue;
        }
        result = load_equivalent_result(lookup, &entry->result, site_versions);
        if (result != nullptr)
            cache_touch(cache, entry, false, site_versions);
        else if (!budget_is_stopped(budget))
            cache_discard_result(cache, entry);
    }
    return result;
}

static bool has_site(const Dataset *dataset, const char *name)
{
    for (guint i = 0; i < dataset->site_clients->len; i++) {
        if (g_str_equal(((const SiteClient *)dataset->site_clients->pdata[i])->name, name))
            return true;
    }
    return false;
}

static QueryResult *load_within_max_age(const CacheLookup *lookup)
{
    const CacheRequest *request = lookup->request;
    int64_t age_us = (int64_t)request->query->max_age_s * G_USEC_PER_SEC;
    CacheValidity validity = {.min_checked_us = MAX(lookup->lookup_start_us - age_us, 1)};
    g_autoptr(GPtrArray) recent_entries =
        cache_find(lookup->read_through->cache, lookup->key, validity);
    if (recent_entries->len == 0)
        return nullptr;
    Requester requester = {request->user, request->query, lookup->key->query_line};
    int64_t min_checked_us = site_authorization_request(
        lookup->read_through->authorizations, request->dataset, &requester, request->budget);
    validity.min_checked_us = MAX(validity.min_checked_us, min_checked_us);
    QueryResult *result = load_from_cache(lookup, validity, nullptr);
    /*
     * Reject the result if a site has a minimum cell size: such a site may have deleted a basket,
     * and the deletion is undetected while the site is unreachable.
     */
    if (result != nullptr && result->floor > 1)
        g_clear_pointer(&result, query_result_free);
    /* A site that has since been removed from the dataset has not authorized this request. */
    for (uint32_t i = 0; result != nullptr && i < result->n_sites; i++) {
        if (!has_site(request->dataset, result->sites[i].name))
            g_clear_pointer(&result, query_result_free);
    }
    if (result == nullptr && request->packed != nullptr)
        g_clear_pointer(request->packed, g_bytes_unref);
    return result;
}

/*
 * Returns a valid cached result or nullptr. `shared_result` is the result of an in-flight query
 * that has just completed, or is empty. A failure is recorded in the request's budget, which
 * cancels the job.
 */
static QueryResult *find_valid_result(CacheLookup *lookup, const CachedResult *shared_result)
{
    const CacheRequest *request = lookup->request;
    const Query *query = request->query;
    QueryResult *result = query->max_age_s > 0 ? load_within_max_age(lookup) : nullptr;
    /*
     * Skip the version check if there is no candidate result: opening the mining job also checks
     * the source, and some sources can only be checked by a full read.
     */
    if (result != nullptr || (shared_result->packed == nullptr &&
                              !cache_has_candidate(lookup->read_through->cache, lookup->key)))
        return result;
    GError *failure = nullptr;
    g_autoptr(SiteVersions) site_versions = version_checker_get_versions(
        lookup->read_through->version_checker, request->dataset, lookup->key->query->sites,
        &(Requester){request->user, query, lookup->key->query_line}, request->budget, &failure);
    if (site_versions == nullptr) {
        /*
         * Mining reports site failures itself. ERROR_UNREACHABLE is reported here, because mining
         * would wait for the same timeout again.
         */
        if (g_error_matches(failure, FEDMINE_ERROR, ERROR_UNREACHABLE) &&
            !query->allows_missing_sites)
            budget_stop(request->budget, g_steal_pointer(&failure));
        g_clear_error(&failure);
        return nullptr;
    }
    g_free(lookup->current_fingerprint);
    const char *fingerprint = lookup->current_fingerprint =
        compute_fingerprint(request, site_versions, nullptr);
    if (fingerprint == nullptr)
        return nullptr;
    if (shared_result->packed != nullptr && strcmp(shared_result->fingerprint, fingerprint) == 0)
        return load_equivalent_result(lookup, shared_result, site_versions);
    result = load_from_cache(lookup, (CacheValidity){.fingerprint = fingerprint}, site_versions);
    /*
     * Use `shared_result` even though the data has changed again, because its data was read after
     * this request arrived.
     */
    if (result == nullptr && shared_result->packed != nullptr &&
        shared_result->checked_us > lookup->lookup_start_us && request->hierarchy == nullptr)
        return load_equivalent_result(lookup, shared_result, nullptr);
    return result;
}

/*
 * Returns whether `search_result` can be cached as a basis. Returns false if it is incomplete or
 * would require a warning: it is empty, or `search` excludes an item that may be unknown.
 */
static bool is_cacheable_basis(const SearchSpec *search, const QueryResult *search_result)
{
    for (const char *const *item = search->excluded_items; item != nullptr && *item != nullptr;
         item++) {
        if (dictionary_find(search_result->items, *item, strlen(*item)) == DICTIONARY_NONE)
            return false;
    }
    return search_result->is_complete && query_result_get_size(search_result) > 0;
}

/* Serializes `search_result` as the result of the basis query. */
static void pack_basis(CacheLookup *lookup, const SearchSpec *search,
                       const QueryResult *search_result)
{
    g_autoptr(Budget) scratch_budget = new_scratch_budget(search_result->budget);
    g_autoptr(Tree) tree_from_list =
        itemset_storage_get(search_result)->tree == nullptr ? tree_new(scratch_budget) : nullptr;
    QueryResult basis = *search_result;
    basis.query = lookup->basis_key->query;
    basis.min_count = search->min_count;
    basis.payload = &(ItemsetStorage){.tree = tree_from_list != nullptr
                                                  ? tree_from_list
                                                  : itemset_storage_get(search_result)->tree};
    basis.is_ranked = false;
    if ((tree_from_list == nullptr ||
         tree_filter_list(itemset_storage_get(search_result)->itemsets, search_result->items,
                          search, &tree_from_list->sink, scratch_budget,
                          &tree_from_list->n_itemsets)) &&
        query_result_get_size(&basis) > 0 && federation_label_items(lookup->federation, &basis))
        pack_result(lookup, &basis, &lookup->basis_result);
    item_labels_free(basis.labels);
}

/* Returns the time to mine the result of `lookup`. An update retains the time of its basis. */
static int64_t get_mining_time_us(const CacheLookup *lookup)
{
    return MAX(g_get_monotonic_time() - lookup->mining_start_us, lookup->basis_mining_time_us);
}

/* Records `search_result` as a basis with the key `basis_key`, which may be nullptr. */
static void record_basis(CacheLookup *lookup, CacheKey *basis_key, const SearchSpec *search,
                         const QueryResult *search_result)
{
    cache_key_unref(lookup->basis_key);
    cached_result_clear(&lookup->basis_result);
    lookup->basis_key = basis_key != nullptr ? cache_key_ref(basis_key) : nullptr;
    if (basis_key == nullptr)
        return;
    lookup->basis_result = cached_result_copy(&lookup->mined_result);
    lookup->basis_result.is_basis = true;
    lookup->basis_result.basket_count = search_result->baskets;
    lookup->basis_result.mining_time_us = get_mining_time_us(lookup);
    lookup->basis_result.size_bytes = estimate_result_bytes(search_result);
    if (cache_should_store(lookup->read_through->cache, basis_key, &lookup->basis_result))
        pack_basis(lookup, search, search_result);
}

/* Returns the key under which `search_result` can be cached as a basis, or nullptr. */
static CacheKey *make_basis_key(const CacheLookup *lookup, const SearchSpec *search,
                                const QueryResult *search_result)
{
    return is_cacheable_basis(search, search_result) ? cache_key_from_search(lookup->key, search)
                                                     : nullptr;
}

/*
 * Records the itemsets from which the result will be computed. Only the last search is recorded,
 * and none replaces a basis with a margin.
 */
static void on_search_result(void *context, const SearchSpec *search,
                             const QueryResult *search_result)
{
    CacheLookup *lookup = context;
    CacheKey *basis_key = make_basis_key(lookup, search, search_result);
    bool is_query_result =
        basis_key != nullptr && strcmp(basis_key->key_group, lookup->key->key_group) == 0 &&
        cache_key_has_same_threshold(basis_key, lookup->key, search_result->baskets);
    lookup->mined_result.is_basis |= is_query_result;
    if (!lookup->basis_result.is_retained)
        record_basis(lookup, is_query_result ? nullptr : basis_key, search, search_result);
    cache_key_unref(basis_key);
}

/* Records `basis`, which was mined with `margin`, and asks the sites to retain its data. */
static void record_updatable_basis(CacheLookup *lookup, const QueryResult *basis, uint32_t margin)
{
    if (!basis_update_is_cheaper(basis, get_mining_time_us(lookup), true))
        return;
    SearchSpec search = {KIND_ALL, basis->min_count,
                         .sizes = itemset_storage_get(basis)->tree->sizes};
    CacheKey *basis_key = make_basis_key(lookup, &search, basis);
    record_basis(lookup, basis_key, &search, basis);
    cache_key_unref(basis_key);
    lookup->basis_result.margin = margin;
    lookup->basis_result.is_retained = lookup->basis_result.packed != nullptr &&
                                       basis_update_retain_data(lookup->federation, basis);
}

/*
 * Returns the margin_search_run() of `search`, and records it for later updates. Also returns
 * nullptr if `search` should have no margin.
 */
static QueryResult *mine_with_margin(CacheLookup *lookup, const SearchSpec *search)
{
    uint32_t margin = margin_search_compute_margin(
        search->min_count, federation_get_miner(lookup->federation)->n_baskets,
        lookup->has_data_changed);
    lookup->has_update_overhead |= margin > 0;
    QueryResult *basis =
        margin > 0 ? margin_search_run(lookup->federation, search, margin) : nullptr;
    if (basis != nullptr && basis->min_count < search->min_count)
        record_updatable_basis(lookup, basis, margin);
    return basis;
}

static bool has_items(const char *const *items)
{
    return items != nullptr && *items != nullptr;
}

static bool is_unconstrained_search(const SearchSpec *search)
{
    return search->kind == KIND_ALL && search->sizes.min <= 1 &&
           !has_items(search->required_items) && !has_items(search->excluded_items) &&
           search->core_items == nullptr && !search_selectors_are_set(&search->selectors);
}

/* Replaces Miner.search for the first search of a job, which it runs with a margin if possible. */
static Dictionary *search_with_margin(Miner *miner, const SearchSpec *search, TreeSink *sink,
                                      uint64_t *n_itemsets)
{
    CacheLookup *lookup = miner->callback_context;
    miner->search = lookup->search_at_sites;
    g_autoptr(QueryResult) basis =
        is_unconstrained_search(search) ? mine_with_margin(lookup, search) : nullptr;
    if (budget_is_stopped(miner->budget))
        return nullptr;
    if (basis == nullptr)
        return miner->search(miner, search, sink, n_itemsets);
    return tree_filter_apply(itemset_storage_get(basis)->tree, basis->items, search, sink,
                             miner->n_threads, miner->budget, n_itemsets)
               ? g_steal_pointer(&basis->items)
               : nullptr;
}

/* Returns whether a later request for `query` can be served by updating the itemsets it mines. */
static bool is_updatable_query(const Query *query)
{
    return query->type->supports_subsumption && !query->bypasses_cache && query->top == 0 &&
           query->level == nullptr && !query->has_per_site_counts && !query->value.is_shown;
}

void read_through_register_observer(CacheLookup *lookup, Federation *federation, int64_t start_us)
{
    g_autoptr(SiteVersions) site_versions =
        site_versions_from_sites(federation_get_sites(federation), start_us);
    cached_result_clear(&lookup->mined_result);
    cached_result_clear(&lookup->basis_result);
    lookup->mined_result =
        (CachedResult){.fingerprint = compute_fingerprint(lookup->request, site_versions, nullptr),
                       .checked_us = start_us,
                       .site_versions = site_versions_ref(site_versions)};
    lookup->federation = federation;
    lookup->mining_start_us = g_get_monotonic_time();
    Miner *miner = federation_get_miner(federation);
    miner->on_search_complete = on_search_result;
    miner->callback_context = lookup;
    if (!lookup->is_margin_disabled && !lookup->request->is_update_disabled &&
        is_updatable_query(lookup->request->query) && basis_update_check_sites(federation)) {
        lookup->search_at_sites = miner->search;
        miner->search = search_with_margin;
    }
}

static bool is_repeated_top_k_query(const CacheLookup *lookup)
{
    if (lookup->request->query->top == 0)
        return false;
    g_autoptr(GPtrArray) entries =
        cache_find(lookup->read_through->cache, lookup->key, (CacheValidity){0});
    return entries->len > 0 &&
           strcmp(((CacheEntry *)entries->pdata[0])->key->key_group, lookup->key->key_group) == 0;
}

Budget *read_through_begin_update(CacheLookup *lookup)
{
    Cache *cache = lookup->read_through->cache;
    CacheEntry *entry = lookup->stale_entry =
        lookup->current_fingerprint != nullptr && !lookup->request->is_update_disabled
            ? cache_find_updatable_basis(cache, lookup->key)
            : nullptr;
    if (entry == nullptr || strcmp(entry->result.fingerprint, lookup->current_fingerprint) == 0 ||
        !cache_load_result(cache, entry))
        return nullptr;
    g_autoptr(Budget) budget = new_scratch_budget(lookup->request->budget);
    g_autoptr(QueryResult) basis = unpack_result(&entry->result, budget);
    if (basis == nullptr || query_result_get_itemset_tree(basis) == nullptr)
        return nullptr;
    bool uses_whole_basis = basis_update_uses_whole_basis(
        lookup->request->query, basis->min_count + entry->result.margin, basis->baskets);
    bool is_cheaper =
        basis_update_is_cheaper(basis, entry->result.mining_time_us, uses_whole_basis);
    lookup->has_data_changed = is_cheaper;
    lookup->is_margin_disabled = uses_whole_basis && !is_cheaper;
    if (!is_cheaper || basis->floor > 1 || basis->sites[0].is_masked ||
        !(entry->result.is_retained || is_repeated_top_k_query(lookup)))
        return nullptr;
    lookup->stale_basis = g_steal_pointer(&basis);
    lookup->has_update_overhead = true;
    return g_steal_pointer(&budget);
}

/* Derives the request's result from `basis`, which is of the current data or nullptr. */
static QueryResult *derive_from_new_basis(const CacheLookup *lookup, QueryResult *basis)
{
    const CacheRequest *request = lookup->request;
    QueryResult *result =
        basis != nullptr && federation_label_items(lookup->federation, basis)
            ? subsumption_derive_result(basis, lookup->stale_entry->result.mining_time_us,
                                        request->query, request->budget)
            : nullptr;
    if (result == nullptr)
        return nullptr;
    const SiteGroup *group = federation_get_group(lookup->federation);
    result->n_rounds = group->n_rounds;
    result->wire_bytes = group->wire_bytes;
    return result;
}

/*
 * Derives the request's result from the updated `stale_basis`. The cache keeps `stale_basis`, since
 * the counts of the change since its mining consume less margin than those of each step together.
 */
static QueryResult *derive_from_update(CacheLookup *lookup, const QueryResult *stale_basis)
{
    const CacheEntry *entry = lookup->stale_entry;
    g_autoptr(QueryResult) basis = basis_update_apply_delta(
        lookup->federation, stale_basis, entry->result.mining_time_us, lookup->request->query);
    if (basis == nullptr)
        cache_discard_result(lookup->read_through->cache, entry);
    QueryResult *result = derive_from_new_basis(lookup, basis);
    if (result != nullptr) {
        cache_touch(lookup->read_through->cache, entry, true, nullptr);
        lookup->basis_mining_time_us = entry->result.mining_time_us;
        lookup->read_through->update_count++;
    }
    return result;
}

QueryResult *read_through_update_result(CacheLookup *lookup, Federation *federation)
{
    const CachedResult *stale_result = &lookup->stale_entry->result;
    g_autoptr(QueryResult) stale_basis = g_steal_pointer(&lookup->stale_basis);
    if (!basis_update_check_sites(federation))
        return nullptr;
    QueryResult *result =
        stale_result->is_retained ? derive_from_update(lookup, stale_basis) : nullptr;
    if (result != nullptr || !is_repeated_top_k_query(lookup))
        return result;
    /* The search of a top-K query has no margin, so its previous threshold is mined instead. */
    SearchSpec search = {KIND_ALL, MAX(stale_basis->min_count + stale_result->margin - 1, 1),
                         .sizes = itemset_storage_get(stale_basis)->tree->sizes};
    g_autoptr(QueryResult) basis = mine_with_margin(lookup, &search);
    return lookup->basis_result.is_retained ? derive_from_new_basis(lookup, basis) : nullptr;
}

uint64_t read_through_count_updates(const ReadThroughCache *read_through)
{
    return read_through->update_count;
}

void read_through_store(CacheLookup *lookup, QueryResult *result)
{
    lookup->mined_result.basket_count = result->baskets;
    lookup->mined_result.mining_time_us = get_mining_time_us(lookup);
    if (lookup->basis_result.packed != nullptr)
        cache_put(lookup->read_through->cache, lookup->basis_key, &lookup->basis_result,
                  lookup->epoch);
    store_result(lookup, result, &lookup->mined_result,
                 lookup->in_flight_query != nullptr &&
                     single_flight_has_waiters(lookup->read_through->single_flight,
                                               lookup->in_flight_query));
}

/* Returns a cached or shared result. On a miss, may register this request as in flight. */
static QueryResult *reuse_result(CacheLookup *lookup)
{
    SingleFlight *single_flight = lookup->read_through->single_flight;
    const Budget *budget = lookup->request->budget;
    g_auto(CachedResult) shared_result = {0};
    for (int n_waits = 0; !budget_is_stopped(budget); n_waits++) {
        uint64_t n_completed = single_flight_count_completed(single_flight);
        QueryResult *result = find_valid_result(lookup, &shared_result);
        cached_result_clear(&shared_result);
        if (result != nullptr || n_waits == MAX_WAIT_COUNT || lookup->request->is_exclusive ||
            budget_is_stopped(budget))
            return result;
        lookup->in_flight_query =
            single_flight_begin_or_wait(single_flight, lookup->key, budget, &shared_result);
        /*
         * Repeat the lookup, because an identical query may have completed between the first lookup
         * and the in-flight registration.
         */
        if (lookup->in_flight_query != nullptr)
            return single_flight_count_completed(single_flight) != n_completed
                       ? find_valid_result(lookup, &shared_result)
                       : nullptr;
    }
    return nullptr;
}

QueryResult *read_through_look_up(ReadThroughCache *read_through, const CacheRequest *request,
                                  CacheLookup *lookup)
{
    *lookup =
        (CacheLookup){steady_clock_get_time_us(), .read_through = read_through, .request = request,
                      .key = cache_key_new(request->dataset, request->query),
                      .epoch = cache_get_epoch(read_through->cache)};
    return request->query->bypasses_cache ? nullptr : reuse_result(lookup);
}

void read_through_end_lookup(CacheLookup *lookup)
{
    if (lookup->in_flight_query != nullptr)
        single_flight_complete(lookup->read_through->single_flight, lookup->in_flight_query,
                               &lookup->mined_result);
    cached_result_clear(&lookup->mined_result);
    cached_result_clear(&lookup->basis_result);
    cache_key_unref(lookup->basis_key);
    query_result_free(lookup->stale_basis);
    g_clear_pointer(&lookup->stale_entry, cache_entry_free);
    g_free(lookup->current_fingerprint);
    cache_key_unref(lookup->key);
}
