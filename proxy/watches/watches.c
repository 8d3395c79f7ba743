#include "proxy/watches/watches.h"

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"
#include "proxy/watches/events.h"
#include "proxy/watches/watch_limits.h"
#include "proxy/watches/watch_poller.h"

struct WatchRegistry {
    const Proxy *proxy;
    /*
     * Protects `all_watches` and `pollers`. The lock order is this lock, then Watch.lock, then the
     * store's lock.
     */
    pthread_mutex_t lock;
    GPtrArray *all_watches;
    GHashTable *pollers; /* Maps each key from watch_poller_make_key() to its WatchPoller. */
};

static GHashTable *pollers_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)watch_poller_stop);
}

WatchRegistry *watches_open(const Proxy *proxy, GError **error)
{
    WatchRegistry *watches = g_new(WatchRegistry, 1);
    *watches =
        (WatchRegistry){proxy, PTHREAD_MUTEX_INITIALIZER,
                        g_ptr_array_new_with_free_func((GDestroyNotify)watch_unref), pollers_new()};
    g_autoptr(Transaction) transaction =
        store_begin_transaction(events_get_store(proxy->events), STORE_READ);
    if (watch_read_all(transaction, watches->all_watches, error))
        return watches;
    watches_free(watches);
    return nullptr;
}

void watches_stop(WatchRegistry *watches)
{
    if (watches == nullptr)
        return;
    pthread_mutex_lock(&watches->lock);
    GHashTable *running_pollers = watches->pollers;
    watches->pollers = pollers_new();
    pthread_mutex_unlock(&watches->lock);
    g_hash_table_unref(running_pollers);
}

void watches_free(WatchRegistry *watches)
{
    if (watches == nullptr)
        return;
    g_hash_table_unref(watches->pollers);
    g_ptr_array_unref(watches->all_watches);
    g_free(watches);
}

static WatchPoller *find_or_start_poller(WatchRegistry *watches, const Watch *watch,
                                         bool is_resumed, GError **error)
{
    g_autofree char *key = watch_poller_make_key(watch);
    WatchPoller *poller = g_hash_table_lookup(watches->pollers, key);
    if (poller == nullptr &&
        (poller = watch_poller_start(watches->proxy, is_resumed, error)) != nullptr)
        g_hash_table_insert(watches->pollers, g_steal_pointer(&key), poller);
    return poller;
}

bool watches_start(WatchRegistry *watches, GError **error)
{
    bool ok = true;
    MUTEX_LOCK_SCOPED(&watches->lock);
    for (guint i = 0; ok && i < watches->all_watches->len; i++) {
        WatchPoller *poller =
            find_or_start_poller(watches, watches->all_watches->pdata[i], true, error);
        ok = poller != nullptr;
        if (ok)
            watch_poller_add(poller, watches->all_watches->pdata[i]);
    }
    return ok;
}

static Watch *find_watch_locked(const WatchRegistry *watches, const char *user, const char *name)
{
    for (guint i = 0; i < watches->all_watches->len; i++) {
        Watch *watch = watches->all_watches->pdata[i];
        if (g_str_equal(watch->user, user) && g_str_equal(watch->name, name))
            return watch_ref(watch);
    }
    return nullptr;
}

static bool check_same_definition(const Watch *existing_watch, const Watch *watch, GError **error)
{
    g_autofree char *old_line = watch_format_line(existing_watch);
    g_autofree char *line = watch_format_line(watch);
    return (g_str_equal(old_line, line) && g_str_equal(existing_watch->dataset, watch->dataset)) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "watch %s already follows %s for `%s`; remove it, or choose another name",
                     existing_watch->name, existing_watch->dataset, old_line);
}

static bool insert_watch_locked(WatchRegistry *watches, Watch *watch, GError **error)
{
    if (watches->all_watches->len >= watches->proxy->watch_limits->max_watches)
        return error_set(error, ERROR_RESULT_LIMIT,
                         "the proxy has reached the limit of %u watches (max-watches in "
                         "[watches]); remove one with `fedmine watch remove`",
                         watches->all_watches->len);
    WatchPoller *poller = find_or_start_poller(watches, watch, false, error);
    if (poller == nullptr)
        return false;
    g_autoptr(Transaction) transaction =
        store_begin_transaction(events_get_store(watches->proxy->events), STORE_WRITE);
    watch_insert(transaction, watch);
    if (!store_commit(transaction, error))
        return false;
    g_ptr_array_add(watches->all_watches, watch_ref(watch));
    watch_poller_add(poller, watch);
    return true;
}

/*
 * Returns whether `watch` has failed in its current epoch. A failure from before a purge is
 * ignored, because the purged data may have caused it. The caller must hold `watch->lock`.
 */
static bool has_current_failure(const Watch *watch)
{
    return watch->failure != nullptr && watch->failure_epoch == watch->epoch;
}

bool watches_wait_for_result(Watch *watch, const Budget *budget, GError **error)
{
    MUTEX_LOCK_SCOPED(&watch->lock);
    while (watch->current_patterns == nullptr && !has_current_failure(watch) &&
           !watch->is_removed && !budget_is_stopped(budget))
        timed_wait_on_condition(&watch->update_condition, &watch->lock, STOP_POLL_INTERVAL_US);
    bool is_ready = watch->current_patterns != nullptr &&
                    !g_error_matches(watch->failure, FEDMINE_ERROR, ERROR_FORBIDDEN);
    if (!is_ready && has_current_failure(watch))
        g_propagate_error(error, g_error_copy(watch->failure));
    else if (!is_ready && budget_check(budget, error))
        error_set(error, ERROR_NOT_FOUND, "watch %s has been removed", watch->name);
    return is_ready;
}

Watch *watches_add(WatchRegistry *watches, const WatchSpec *spec, const Budget *budget,
                   GError **error)
{
    g_autoptr(Watch) watch = watch_new(spec, error);
    if (watch == nullptr)
        return nullptr;
    pthread_mutex_lock(&watches->lock);
    g_autoptr(Watch) existing_watch = find_watch_locked(watches, spec->user, spec->name);
    bool is_added = existing_watch == nullptr && insert_watch_locked(watches, watch, error);
    pthread_mutex_unlock(&watches->lock);
    if (existing_watch != nullptr)
        return check_same_definition(existing_watch, watch, error) &&
                       watches_wait_for_result(existing_watch, budget, error)
                   ? g_steal_pointer(&existing_watch)
                   : nullptr;
    if (is_added && watches_wait_for_result(watch, budget, error))
        return g_steal_pointer(&watch);
    if (is_added)
        watches_remove(watches, watch, nullptr);
    return nullptr;
}

Watch *watches_find(WatchRegistry *watches, const char *user, const char *name, GError **error)
{
    pthread_mutex_lock(&watches->lock);
    Watch *watch = find_watch_locked(watches, user, name);
    pthread_mutex_unlock(&watches->lock);
    if (watch == nullptr)
        error_set(error, ERROR_NOT_FOUND, "watch \"%s\" not found; see `fedmine watch list`", name);
    return watch;
}

GPtrArray *watches_list(WatchRegistry *watches, const char *user)
{
    GPtrArray *user_watches = g_ptr_array_new_with_free_func((GDestroyNotify)watch_unref);
    MUTEX_LOCK_SCOPED(&watches->lock);
    for (guint i = 0; i < watches->all_watches->len; i++) {
        Watch *watch = watches->all_watches->pdata[i];
        if (g_str_equal(watch->user, user))
            g_ptr_array_add(user_watches, watch_ref(watch));
    }
    return user_watches;
}

static bool delete_watch(const WatchRegistry *watches, Watch *watch, GError **error)
{
    MUTEX_LOCK_SCOPED(&watch->lock);
    Transaction *transaction =
        store_begin_transaction(events_get_store(watches->proxy->events), STORE_WRITE);
    watch_delete(transaction, watch);
    bool is_deleted = store_commit(transaction, error);
    store_end_transaction(transaction);
    watch->is_removed |= is_deleted;
    return is_deleted;
}

bool watches_remove(WatchRegistry *watches, Watch *watch, GError **error)
{
    g_autofree char *key = watch_poller_make_key(watch);
    void *idle_poller_key = nullptr;
    void *idle_poller = nullptr;
    pthread_mutex_lock(&watches->lock);
    bool is_deleted = delete_watch(watches, watch, error);
    if (is_deleted && g_ptr_array_remove(watches->all_watches, watch) &&
        watch_poller_remove(g_hash_table_lookup(watches->pollers, key), watch) == 0)
        g_hash_table_steal_extended(watches->pollers, key, &idle_poller_key, &idle_poller);
    pthread_mutex_unlock(&watches->lock);
    watch_poller_stop(idle_poller);
    g_free(idle_poller_key);
    return is_deleted;
}

static bool erase_dataset(Store *store, const char *dataset, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_DELETE);
    events_erase_dataset(transaction, dataset);
    watch_erase_dataset_state(transaction, dataset);
    return store_commit(transaction, error);
}

bool watches_purge(WatchRegistry *watches, const char *dataset, GError **error)
{
    Store *store = events_get_store(watches->proxy->events);
    g_autoptr(GPtrArray) locked_watches = g_ptr_array_new();
    pthread_mutex_lock(&watches->lock);
    for (guint i = 0; i < watches->all_watches->len; i++) {
        Watch *watch = watches->all_watches->pdata[i];
        if (g_str_equal(watch->dataset, dataset)) {
            pthread_mutex_lock(&watch->lock);
            g_ptr_array_add(locked_watches, watch);
        }
    }
    bool is_erased = erase_dataset(store, dataset, error);
    for (guint i = 0; i < locked_watches->len; i++) {
        Watch *watch = locked_watches->pdata[i];
        watch_reset_state(watch);
        pthread_mutex_unlock(&watch->lock);
        g_autofree char *key = watch_poller_make_key(watch);
        WatchPoller *poller = g_hash_table_lookup(watches->pollers, key);
        if (poller != nullptr)
            watch_poller_wake(poller);
    }
    pthread_mutex_unlock(&watches->lock);
    return is_erased && store_erase_deleted_data(store, error);
}
