#include "proxy/watches/watch_poller.h"

#include "common/base/background_thread.h"
#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/query/query_line.h"
#include "proxy/sites/soap_site.h"
#include "proxy/watches/event_generator.h"
#include "proxy/watches/events.h"
#include "proxy/watches/watch_limits.h"
#include "proxy/watches/watch_updater.h"

enum {
    /*
     * The poller sleeps for at least this multiple of the last poll's duration, because some
     * sources must be read in full to obtain their version.
     */
    POLL_BACKOFF_FACTOR = 4,
    RETRY_INTERVAL_US = G_USEC_PER_SEC,
    START_TIMEOUT_US = 10 * G_USEC_PER_SEC,
    START_RETRY_INTERVAL_US = 100000,
    /*
     * The interval between updates while the data is unchanged. The interval is much shorter than
     * the sites' retention time for a bookmark (saved stream offset).
     */
    KEEP_ALIVE_INTERVAL_US = 120 * G_USEC_PER_SEC,
};

struct WatchPoller {
    const Proxy *proxy;
    BackgroundThread thread;
    pthread_mutex_t lock; /* Protects `watches`. */
    GPtrArray *watches;
    /* The fields below are accessed only by the poller thread. */
    WatchUpdater *updater;
    char *site_versions;    /* The site versions before the last successful update. */
    int64_t next_update_us; /* Time of the next update if the data does not change. */
    /* The deadline until which unreachable sites are retried without reporting an error. */
    int64_t retry_deadline_us;
};

char *watch_poller_make_key(const Watch *watch)
{
    g_autoptr(Query) scope_query = watch_updater_make_scope(watch);
    g_autofree char *line = query_to_line(scope_query);
    return g_strjoin("\n", watch->user, watch->dataset, line, nullptr);
}

static char *fetch_site_versions(const Dataset *dataset, const Query *query, Budget *budget,
                                 GError **error)
{
    JobSpec spec = {.dataset = dataset->name, .budget = budget};
    g_autoptr(GPtrArray) sites = soap_sites_new(dataset, &spec);
    g_autoptr(GString) site_versions = g_string_new(nullptr);
    for (guint i = 0; i < sites->len; i++) {
        Site *site = sites->pdata[i];
        if (*query->sites != nullptr &&
            !g_strv_contains((const char *const *)query->sites, site->name))
            continue;
        g_autoptr(ClientCall) client_call = soap_site_begin_version_check(site, nullptr, error);
        if (client_call == nullptr || !soap_site_end_version_check(site, client_call, error))
            return nullptr;
        g_string_append_printf(site_versions, "%s ", site->state.version);
    }
    return g_string_free(g_steal_pointer(&site_versions), FALSE);
}

/*
 * Polls the sites' data versions and updates `watches` if a version has changed or an update is
 * scheduled. Returns the delay until the next poll, in microseconds.
 */
static int64_t poll_sites(WatchPoller *poller, const GPtrArray *watches, bool is_wakeup_requested,
                          Budget *budget)
{
    const Proxy *proxy = poller->proxy;
    const Watch *first_watch = watches->pdata[0];
    int64_t start_us = g_get_monotonic_time();
    g_autofree unsigned *epochs = g_new(unsigned, watches->len);
    for (guint i = 0; i < watches->len; i++)
        epochs[i] = watch_get_epoch(watches->pdata[i]);
    g_autoptr(GError) error = nullptr;
    RemovalCheckpoint removal_checkpoint =
        removal_tracker_get_checkpoint(proxy->site_registry->removal_tracker, first_watch->dataset);
    const Dataset *dataset =
        accounts_check_dataset(proxy->accounts, first_watch->user, PERMISSION_READ,
                               first_watch->dataset, &error)
            ? site_registry_find_dataset(proxy->site_registry, first_watch->dataset, &error)
            : nullptr;
    g_autofree char *site_versions =
        dataset != nullptr ? fetch_site_versions(dataset, first_watch->query, budget, &error)
                           : nullptr;
    int64_t poll_time_us = g_get_monotonic_time();
    if (g_error_matches(error, FEDMINE_ERROR, ERROR_UNREACHABLE) &&
        poll_time_us < poller->retry_deadline_us)
        return CLAMP(POLL_BACKOFF_FACTOR * (poll_time_us - start_us), START_RETRY_INTERVAL_US,
                     RETRY_INTERVAL_US);
    poller->retry_deadline_us = 0;
    int64_t sleep_us = MAX((int64_t)proxy->watch_limits->interval_ms * 1000,
                           POLL_BACKOFF_FACTOR * (poll_time_us - start_us));
    if (site_versions != nullptr && !is_wakeup_requested &&
        g_strcmp0(site_versions, poller->site_versions) == 0 && start_us < poller->next_update_us)
        return sleep_us;
    g_clear_pointer(&poller->site_versions, g_free);
    bool all_succeeded = site_versions != nullptr &&
                         watch_updater_run(poller->updater, watches, dataset, budget, &error);
    if (error == nullptr) {
        poller->site_versions = g_steal_pointer(&site_versions);
        poller->next_update_us =
            start_us + (all_succeeded ? KEEP_ALIVE_INTERVAL_US : RETRY_INTERVAL_US);
        return sleep_us;
    }
    if (removal_checkpoint_wait_for_retry(removal_checkpoint, true, budget))
        return sleep_us;
    bool is_cancelled =
        g_error_matches(error, FEDMINE_ERROR, ERROR_CANCELLED) && budget_is_stopped(budget);
    for (guint i = 0; !is_cancelled && i < watches->len; i++)
        event_generator_report_error(watches->pdata[i], proxy->events, epochs[i], error);
    bool is_expensive_failure = !g_error_matches(error, FEDMINE_ERROR, ERROR_UNREACHABLE);
    return MAX(RETRY_INTERVAL_US, is_expensive_failure ? UPDATER_FAILURE_BACKOFF_FACTOR *
                                                             (g_get_monotonic_time() - poll_time_us)
                                                       : 0);
}

static void *copy_watch(const void *watch, [[maybe_unused]] void *context)
{
    return watch_ref((Watch *)watch);
}

static void *run_poller_thread(void *context)
{
    WatchPoller *poller = context;
    for (int64_t sleep_us = 0; background_thread_sleep(&poller->thread, sleep_us);) {
        bool is_wakeup_requested = background_thread_consume_wakeup(&poller->thread);
        pthread_mutex_lock(&poller->lock);
        g_autoptr(GPtrArray) watches = g_ptr_array_copy(poller->watches, copy_watch, nullptr);
        pthread_mutex_unlock(&poller->lock);
        Budget *budget =
            background_thread_set_budget(&poller->thread, runner_new_budget(poller->proxy->runner));
        sleep_us = watches->len > 0 ? poll_sites(poller, watches, is_wakeup_requested, budget)
                                    : RETRY_INTERVAL_US;
    }
    return nullptr;
}

WatchPoller *watch_poller_start(const Proxy *proxy, bool is_resumed, GError **error)
{
    WatchPoller *poller = g_new(WatchPoller, 1);
    *poller = (WatchPoller){.proxy = proxy,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .watches = g_ptr_array_new_with_free_func((GDestroyNotify)watch_unref),
                            .updater = watch_updater_new(proxy),
                            .retry_deadline_us =
                                is_resumed ? g_get_monotonic_time() + START_TIMEOUT_US : 0};
    int status = background_thread_start(&poller->thread, run_poller_thread, poller);
    if (status == 0)
        return poller;
    watch_poller_stop(poller);
    error_set(error, ERROR_BUSY, "cannot start a thread for the watch: %s", g_strerror(status));
    return nullptr;
}

void watch_poller_stop(WatchPoller *poller)
{
    if (poller == nullptr)
        return;
    background_thread_stop(&poller->thread);
    watch_updater_free(poller->updater);
    g_ptr_array_unref(poller->watches);
    g_free(poller->site_versions);
    g_free(poller);
}

void watch_poller_wake(WatchPoller *poller)
{
    background_thread_wake(&poller->thread);
}

void watch_poller_add(WatchPoller *poller, Watch *watch)
{
    pthread_mutex_lock(&poller->lock);
    g_ptr_array_add(poller->watches, watch_ref(watch));
    pthread_mutex_unlock(&poller->lock);
    watch_poller_wake(poller);
}

unsigned watch_poller_remove(WatchPoller *poller, Watch *watch)
{
    MUTEX_LOCK_SCOPED(&poller->lock);
    g_ptr_array_remove(poller->watches, watch);
    return poller->watches->len;
}
