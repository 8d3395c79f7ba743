#include "proxy/releases/release_lookup.h"

#include "common/base/error.h"
#include "proxy/releases/release_job.h"
#include "proxy/releases/release_query.h"
#include "proxy/sites/policy_check.h"

bool release_lookup_is_private(const CacheRequest *request)
{
    JobSpec spec = {.dataset = request->dataset->name, .budget = request->budget};
    g_autoptr(GError) failure = nullptr;
    g_autoptr(GPtrArray) sites =
        policy_check_request(request->dataset, request->query->sites, &spec, nullptr,
                             policy_check_get_timeout_s(request->dataset), &failure);
    return release_job_has_private_site(sites);
}

static bool check_site_list(const Release *release, const Dataset *dataset, GError **error)
{
    bool has_same_sites = g_strv_length(release->site_names) == dataset->site_clients->len;
    for (guint i = 0; i < dataset->site_clients->len; i++)
        has_same_sites &=
            g_strv_contains((const char *const *)release->site_names,
                            ((const SiteClient *)dataset->site_clients->pdata[i])->name);
    return has_same_sites ||
           error_set(error, ERROR_FORBIDDEN,
                     "the sites of dataset \"%s\" have changed since its differentially private "
                     "release %u; ask an administrator to run `fedmine release create`",
                     dataset->name, release->number);
}

/* Derives the result of `request`, which `sites` (Site pointers) have authorized. */
static QueryResult *derive_result(ReleaseStore *release_store, const CacheRequest *request,
                                  const GPtrArray *sites, char **job_name, GError **error)
{
    g_auto(ReleaseOutcome)
        outcome = {.release = release_store_find(release_store, request->dataset->name)};
    ReleaseRequest release_request = {.dataset = request->dataset,
                                      .user = request->user,
                                      .reuses_existing = true,
                                      .memory_limit_bytes = request->budget->memory_limit_bytes};
    bool has_release = outcome.release != nullptr ||
                       release_job_run(release_store, &release_request, &outcome, error);
    *job_name = g_steal_pointer(&outcome.job_name);
    if (!has_release || !check_site_list(outcome.release, request->dataset, error))
        return nullptr;
    uint32_t floor = outcome.release->floor;
    for (guint i = 0; i < sites->len; i++)
        floor = MAX(floor, ((const Site *)sites->pdata[i])->state.floor);
    QueryResult *result =
        release_query_execute(outcome.release, request->query, floor, request->budget, error);
    if (result != nullptr) {
        result->is_cached = *job_name == nullptr;
        result->n_rounds = outcome.round_count;
        result->wire_bytes = outcome.wire_bytes;
    }
    return result;
}

bool release_lookup_execute(ReleaseStore *release_store, Cache *cache, const CacheRequest *request,
                            ReleaseLookup *lookup, GError **error)
{
    const Query *query = request->query;
    uint64_t epoch = cache_get_epoch(cache);
    JobSpec spec = {.dataset = request->dataset->name, .budget = request->budget};
    SiteQuery site_query = {(char *)request->user, (Query *)query, 1};
    g_autoptr(GError) failure = nullptr;
    g_autoptr(GPtrArray) sites =
        policy_check_request(request->dataset, query->sites, &spec, &site_query,
                             policy_check_get_timeout_s(request->dataset), &failure);
    if (!release_job_has_private_site(sites) && (failure == nullptr || query->allows_missing_sites))
        return false;
    *lookup = (ReleaseLookup){};
    if (!release_query_check(query, error))
        return true;
    if (failure != nullptr && (query->max_age_s == 0 || !policy_check_is_unavailable(failure))) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return true;
    }
    lookup->result = derive_result(release_store, request, sites, &lookup->job_name, error);
    if (lookup->result != nullptr) {
        CacheKey *key = cache_key_new(request->dataset, query);
        lookup->result->access_count =
            cache_record_access(cache, key, request->user, lookup->result->baskets, epoch);
        cache_key_unref(key);
    }
    return true;
}
