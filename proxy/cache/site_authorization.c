#include "proxy/cache/site_authorization.h"

#include <pthread.h>

#include "common/base/error.h"
#include "common/base/steady_clock.h"
#include "proxy/sites/policy_check.h"

enum {
    TIMEOUT_S = 1,
    GRANT_TTL_US = G_USEC_PER_SEC,
    /*
     * Longer than GRANT_TTL_US, so that an unresponsive site does not delay most requests that use
     * --max-age.
     */
    UNREACHABLE_GRANT_TTL_US = 5 * G_USEC_PER_SEC,
    MAX_GRANT_COUNT = 4096,
};

/*
 * Cached authorization decisions of the sites. Each hash table maps string keys to int64_t values.
 */
struct SiteAuthorizationCache {
    Cache *cache;
    pthread_mutex_t lock;
    /*
     * Encoded disclosure policy, keyed by dataset and site; zero for unmasked data without a
     * minimum cell size.
     */
    GHashTable *policies;
    /* Steady clock time of the last policy change or rejection, keyed by dataset. */
    GHashTable *change_times_us;
    /* Monotonic expiry time of each cached grant, keyed by dataset, user and query. */
    GHashTable *grant_expiry_us;
};

static GHashTable *int64_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static int64_t int64_table_get(GHashTable *table, const char *name)
{
    const int64_t *value = g_hash_table_lookup(table, name);
    return value != nullptr ? *value : 0;
}

static void int64_table_put(GHashTable *table, const char *name, int64_t value)
{
    g_hash_table_insert(table, g_strdup(name), g_memdup2(&value, sizeof value));
}

SiteAuthorizationCache *site_authorization_new(Cache *cache)
{
    SiteAuthorizationCache *authorizations = g_new(SiteAuthorizationCache, 1);
    *authorizations = (SiteAuthorizationCache){cache, PTHREAD_MUTEX_INITIALIZER, int64_table_new(),
                                               int64_table_new(), int64_table_new()};
    return authorizations;
}

void site_authorization_free(SiteAuthorizationCache *authorizations)
{
    g_hash_table_unref(authorizations->policies);
    g_hash_table_unref(authorizations->change_times_us);
    g_hash_table_unref(authorizations->grant_expiry_us);
    g_free(authorizations);
}

void site_authorization_update(SiteAuthorizationCache *authorizations, const Dataset *dataset,
                               const GPtrArray *sites, const GError *failure, int64_t start_us)
{
    bool has_changed = failure != nullptr &&
                       (failure->code == ERROR_FORBIDDEN || failure->code == ERROR_NOT_FOUND);
    pthread_mutex_lock(&authorizations->lock);
    for (guint i = 0; i < sites->len; i++) {
        const Site *site = sites->pdata[i];
        if (site->state.version == nullptr)
            continue;
        g_autofree char *name = g_strconcat(dataset->name, "\n", site->name, nullptr);
        int64_t policy = 4 * (int64_t)site->state.floor +
                         2 * (int64_t)site->state.privacy.is_enabled + site->state.is_masked;
        has_changed |= policy != int64_table_get(authorizations->policies, name);
        int64_table_put(authorizations->policies, name, policy);
    }
    if (has_changed)
        int64_table_put(
            authorizations->change_times_us, dataset->name,
            MAX(start_us, int64_table_get(authorizations->change_times_us, dataset->name)));
    pthread_mutex_unlock(&authorizations->lock);
    /*
     * `change_times_us` invalidates the results of running jobs. The cache entries are also marked
     * stale, because that state persists across a proxy restart.
     */
    if (has_changed)
        cache_mark_stale(authorizations->cache, dataset->name, start_us);
}

/* Returns how long the sites' authorization is valid, or zero if it is denied. */
static int64_t request_site_authorization(SiteAuthorizationCache *authorizations,
                                          const Dataset *dataset, const Requester *requester,
                                          Budget *budget)
{
    int64_t start_us = steady_clock_get_time_us();
    JobSpec spec = {.dataset = dataset->name, .budget = budget};
    SiteQuery site_query = {(char *)requester->user, (Query *)requester->query, 1};
    g_autoptr(GError) failure = nullptr;
    g_autoptr(GPtrArray) sites = policy_check_request(dataset, requester->query->sites, &spec,
                                                      &site_query, TIMEOUT_S, &failure);
    site_authorization_update(authorizations, dataset, sites, failure, start_us);
    /*
     * A site with a minimum cell size requires a version check, which is the only way to detect
     * that the site has deleted a basket.
     */
    for (guint i = 0; i < sites->len; i++) {
        if (((const Site *)sites->pdata[i])->state.floor > 1)
            return 0;
    }
    return failure == nullptr                     ? GRANT_TTL_US
           : policy_check_is_unavailable(failure) ? UNREACHABLE_GRANT_TTL_US
                                                  : 0;
}

int64_t site_authorization_request(SiteAuthorizationCache *authorizations, const Dataset *dataset,
                                   const Requester *requester, Budget *budget)
{
    g_autofree char *name =
        g_strjoin("\n", dataset->name, requester->user, requester->query_line, nullptr);
    pthread_mutex_lock(&authorizations->lock);
    if (int64_table_get(authorizations->grant_expiry_us, name) < g_get_monotonic_time()) {
        pthread_mutex_unlock(&authorizations->lock);
        int64_t ttl_us = request_site_authorization(authorizations, dataset, requester, budget);
        if (ttl_us == 0)
            return INT64_MAX;
        pthread_mutex_lock(&authorizations->lock);
        if (g_hash_table_size(authorizations->grant_expiry_us) >= MAX_GRANT_COUNT)
            g_hash_table_remove_all(authorizations->grant_expiry_us);
        int64_table_put(authorizations->grant_expiry_us, name, g_get_monotonic_time() + ttl_us);
    }
    int64_t change_times_us = int64_table_get(authorizations->change_times_us, dataset->name);
    pthread_mutex_unlock(&authorizations->lock);
    return change_times_us;
}
