#include "proxy/jobs/cache_refresher.h"

#include "common/base/background_thread.h"
#include "common/base/error.h"

enum {
    /*
     * Ratio of the backoff to the duration of a version check, because some sources can only be
     * checked by a full read.
     */
    CHECK_BACKOFF_FACTOR = 50,
    MAX_BACKOFF_US = 600 * G_USEC_PER_SEC,
    FAILURE_BACKOFF_US = 30 * G_USEC_PER_SEC,
};

struct CacheRefresher {
    Runner *runner;
    Cache *cache;
    int64_t interval_us;
    /*
     * Monotonic time of the next version check, keyed by dataset and scope. A key is present only
     * during its backoff.
     */
    GHashTable *next_check_us;
    BackgroundThread thread;
};

static JobRequest make_job_request(CacheRefresher *refresher, const CacheEntry *entry)
{
    Budget *budget =
        background_thread_set_budget(&refresher->thread, runner_new_budget(refresher->runner));
    return (JobRequest){.user = RUNNER_REFRESH_USER,
                        .dataset = entry->key->dataset->name,
                        .query = entry->key->query,
                        .budget = budget,
                        .origin = ORIGIN_CACHE};
}

/*
 * Returns the current fingerprint of the data of `entry`, or nullptr. `fingerprints` caches the
 * fingerprints computed in the current refresh pass.
 */
static const char *get_fingerprint(CacheRefresher *refresher, const CacheEntry *entry,
                                   GHashTable *fingerprints)
{
    g_autofree char *scope_key =
        g_strconcat(entry->key->dataset->name, "\n", entry->key->scope, nullptr);
    if (g_hash_table_contains(refresher->next_check_us, scope_key))
        return g_hash_table_lookup(fingerprints, scope_key);
    JobRequest request = make_job_request(refresher, entry);
    int64_t start_us = g_get_monotonic_time();
    char *fingerprint = runner_get_fingerprint(refresher->runner, &request, nullptr);
    int64_t end_us = g_get_monotonic_time();
    int64_t next_check_us = end_us +
                            MIN((end_us - start_us) * CHECK_BACKOFF_FACTOR, MAX_BACKOFF_US) +
                            (fingerprint == nullptr ? FAILURE_BACKOFF_US : 0);
    g_hash_table_insert(refresher->next_check_us, g_strdup(scope_key),
                        g_memdup2(&next_check_us, sizeof next_check_us));
    g_hash_table_insert(fingerprints, g_steal_pointer(&scope_key), fingerprint);
    return fingerprint;
}

static gboolean is_backoff_expired([[maybe_unused]] void *name, void *next_check_us,
                                   [[maybe_unused]] void *context)
{
    return *(const int64_t *)next_check_us <= g_get_monotonic_time();
}

static void refresh_frequent_entries(CacheRefresher *refresher)
{
    g_autoptr(GPtrArray) popular_entries = cache_list_frequently_used(refresher->cache);
    g_autoptr(GHashTable) fingerprints =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_foreach_remove(refresher->next_check_us, is_backoff_expired, nullptr);
    for (guint i = 0; i < popular_entries->len; i++) {
        const CacheEntry *entry = popular_entries->pdata[i];
        const char *fingerprint = get_fingerprint(refresher, entry, fingerprints);
        if (fingerprint == nullptr || strcmp(fingerprint, entry->result.fingerprint) == 0)
            continue;
        /*
         * Suspend refreshes until the next request, or constantly changing data would be re-mined
         * indefinitely.
         */
        cache_suspend_refresh(refresher->cache, entry);
        JobRequest request = make_job_request(refresher, entry);
        query_result_free(runner_execute(refresher->runner, &request, nullptr));
    }
}

static void *run_refresh_thread(void *argument)
{
    CacheRefresher *refresher = argument;
    while (background_thread_sleep(&refresher->thread, refresher->interval_us))
        refresh_frequent_entries(refresher);
    return nullptr;
}

CacheRefresher *cache_refresher_start(Runner *runner, Cache *cache, uint64_t interval_s,
                                      GError **error)
{
    CacheRefresher *refresher = g_new(CacheRefresher, 1);
    *refresher = (CacheRefresher){
        .runner = runner,
        .cache = cache,
        .interval_us = (int64_t)interval_s * G_USEC_PER_SEC,
        .next_check_us = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    if (background_thread_start(&refresher->thread, run_refresh_thread, refresher) == 0)
        return refresher;
    cache_refresher_stop(refresher);
    error_set(error, ERROR_INTERNAL, "cannot start the thread that refreshes the cache");
    return nullptr;
}

void cache_refresher_stop(CacheRefresher *refresher)
{
    if (refresher == nullptr)
        return;
    background_thread_stop(&refresher->thread);
    g_hash_table_unref(refresher->next_check_us);
    g_free(refresher);
}
