#include "proxy/scripts/triggers.h"

#include <inttypes.h>

#include "common/base/background_thread.h"
#include "common/base/error.h"
#include "common/base/steady_clock.h"
#include "common/formats/value_format.h"
#include "proxy/scripts/host_api.h"
#include "proxy/scripts/schedule.h"
#include "proxy/soap/authorization.h"
#include "proxy/watches/event_json.h"
#include "proxy/watches/watches.h"

enum {
    TICK_INTERVAL_US = 200000,
    /*
     * The delay between change checks of a dataset is at least this multiple of the last check's
     * duration, because some sources can be checked only by reading all their data.
     */
    CHECK_BACKOFF_FACTOR = 20,
    MAX_BACKOFF_US = 600 * G_USEC_PER_SEC,
    EVENTS_PER_TICK = 1000,
};

struct TriggerDispatcher {
    const Proxy *proxy;
    Store *store;
    RunManager *runs;
    const ProcessLimits *limits;
    /*
     * Maps each alert trigger's id to the event cursor up to which the event log has been scanned
     * without a new match.
     */
    GHashTable *scanned_cursors;
    GHashTable *next_check_us; /* Maps dataset names to the time of their next check. */
    BackgroundThread timer_thread, change_thread;
    pthread_mutex_t fire_lock;
};

static char *format_number(int64_t number)
{
    return g_strdup_printf("%" PRId64, number);
}

static GPtrArray *read_triggers(const TriggerDispatcher *triggers, TriggerKind kind)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(triggers->store, STORE_READ);
    return script_store_list_triggers(transaction, (ProcessName){0}, kind);
}

static bool has_active_run(const TriggerDispatcher *triggers, const Trigger *trigger)
{
    return runs_has_active_run(triggers->runs, (ProcessName){trigger->owner, trigger->name});
}

static bool can_read_dataset(const TriggerDispatcher *triggers, const Trigger *trigger,
                             const char *dataset)
{
    return accounts_check_dataset(triggers->proxy->accounts, trigger->owner, PERMISSION_READ,
                                  dataset, nullptr);
}

/*
 * Queues a run for `trigger` and sets its cursor to `trigger_cursor`. On failure the cursor is
 * unchanged, so the trigger fires again.
 */
static bool fire_trigger(TriggerDispatcher *triggers, const Trigger *trigger, const char *cause,
                         const GString *details_json, const char *trigger_cursor)
{
    static const char *const kinds[] = {"schedule", "change", "alert"};
    ProcessRun spec = {.owner = trigger->owner,
                       .name = trigger->name,
                       .trigger_kind = (char *)kinds[trigger->kind],
                       .cause = (char *)cause,
                       .trigger_details = details_json->str};
    /*
     * The lock prevents the timer thread and the change thread from both queuing a run of the same
     * idle script.
     */
    pthread_mutex_lock(&triggers->fire_lock);
    g_autofree char *id =
        has_active_run(triggers, trigger)
            ? nullptr
            : runs_submit(triggers->runs, &spec, trigger, trigger_cursor, nullptr);
    pthread_mutex_unlock(&triggers->fire_lock);
    return id != nullptr;
}

static char *format_next_time(const char *schedule, GError **error)
{
    int64_t next_time_s = 0;
    return schedule_get_next_time(schedule, g_get_real_time() / G_USEC_PER_SEC, &next_time_s, error)
               ? format_number(next_time_s)
               : nullptr;
}

/*
 * Reschedules each trigger whose next run time was computed before the system clock was set back. A
 * clock change of less than one period is ignored, so that the last run is not repeated.
 */
static void reschedule_after_clock_change(TriggerDispatcher *triggers)
{
    g_autoptr(GPtrArray) schedule_triggers = read_triggers(triggers, TRIGGER_SCHEDULE);
    for (guint i = 0; i < schedule_triggers->len; i++) {
        const Trigger *trigger = schedule_triggers->pdata[i];
        int64_t next_time_s = 0;
        int64_t subsequent_time_s = 0;
        if (!schedule_get_next_time(trigger->subject, g_get_real_time() / G_USEC_PER_SEC,
                                    &next_time_s, nullptr) ||
            !schedule_get_next_time(trigger->subject, next_time_s, &subsequent_time_s, nullptr) ||
            trigger_get_cursor_number(trigger) <= subsequent_time_s)
            continue;
        g_autofree char *trigger_cursor = format_number(next_time_s);
        g_autoptr(Transaction) transaction = store_begin_transaction(triggers->store, STORE_WRITE);
        script_store_set_cursor(transaction, trigger, trigger_cursor);
        store_commit(transaction, nullptr);
    }
}

/* Fires a schedule trigger whose time has passed. Several missed times produce one run. */
static void check_schedule(TriggerDispatcher *triggers, const Trigger *trigger)
{
    int64_t scheduled_s = trigger_get_cursor_number(trigger);
    if (scheduled_s > g_get_real_time() / G_USEC_PER_SEC || has_active_run(triggers, trigger) ||
        !accounts_has_user(triggers->proxy->accounts, trigger->owner))
        return;
    g_autofree char *next_time = format_next_time(trigger->subject, nullptr);
    g_autofree char *scheduled_time = value_format_time(scheduled_s * G_USEC_PER_SEC);
    g_autoptr(GString) details_json = g_string_new(nullptr);
    event_json_append_text(details_json, "schedule", trigger->subject);
    event_json_append_text(details_json, "due", scheduled_time);
    if (next_time != nullptr)
        fire_trigger(triggers, trigger, scheduled_time, details_json, next_time);
}

typedef struct {
    TriggerDispatcher *triggers;
    const Trigger *trigger;
    char *cause; /* Description of the first matching alert, or nullptr until one is found. */
    GString *details_json;
    int64_t cursor;
} AlertMatch;

/*
 * Records the first matching alert. Alerts from scripts are ignored, because scripts could trigger
 * each other indefinitely.
 */
static void match_alert_event(void *context, const Event *event)
{
    AlertMatch *match = context;
    if (match->cause != nullptr || (event->kind != EVENT_ALERT && event->kind != EVENT_DRIFT) ||
        g_str_has_prefix(event->source, HOST_API_ALERT_PREFIX) ||
        !can_read_dataset(match->triggers, match->trigger, event->dataset))
        return;
    match->cause = g_strdup_printf("%s: %s", event->source, event->message);
    match->cursor = event->cursor;
    event_json_append_members(match->details_json, event);
}

static void check_alerts(TriggerDispatcher *triggers, const Trigger *trigger)
{
    EventLog *events = triggers->proxy->events;
    const int64_t *scanned_cursor = g_hash_table_lookup(triggers->scanned_cursors, &trigger->id);
    int64_t cursor =
        scanned_cursor != nullptr ? *scanned_cursor : trigger_get_cursor_number(trigger);
    int64_t end_cursor = events_get_end_cursor(events);
    if (cursor == end_cursor || has_active_run(triggers, trigger))
        return;
    g_autoptr(Budget) budget = runner_new_budget(triggers->proxy->runner);
    g_autoptr(GString) details_json = g_string_new(nullptr);
    g_autoptr(GError) failure = nullptr;
    AlertMatch match = {triggers, trigger, .details_json = details_json};
    EventReadRequest read_request = {
        .user = trigger->owner,
        .source = g_str_equal(trigger->subject, "*") ? nullptr : trigger->subject,
        .cursor = cursor,
        .max_count = EVENTS_PER_TICK,
        .budget = budget,
        .visit = match_alert_event,
        .context = &match};
    /*
     * If the event at the cursor has been trimmed from the log, resume from the oldest retained
     * event.
     */
    if (!events_read(events, &read_request, &failure) &&
        g_error_matches(failure, FEDMINE_ERROR, ERROR_NOT_FOUND))
        read_request.cursor = cursor > end_cursor ? end_cursor : 0;
    g_autofree char *cause = match.cause;
    g_autofree char *trigger_cursor = format_number(match.cursor);
    if (cause != nullptr && !fire_trigger(triggers, trigger, cause, details_json, trigger_cursor))
        return;
    cursor = cause != nullptr ? match.cursor : read_request.cursor;
    g_hash_table_insert(triggers->scanned_cursors, g_memdup2(&trigger->id, sizeof trigger->id),
                        g_memdup2(&cursor, sizeof cursor));
}

/* Returns the data fingerprint of `dataset`, or nullptr if a site is unreachable. */
static char *compute_fingerprint(const Proxy *proxy, const char *owner, const char *dataset,
                                 Budget *budget)
{
    g_autoptr(Query) query = query_new(QUERY_KIND_ITEMSETS);
    JobRequest request = {owner, dataset, query, .budget = budget, .origin = ORIGIN_CACHE};
    return runner_get_fingerprint(proxy->runner, &request, nullptr);
}

/*
 * Returns the fingerprint of the trigger's dataset, or nullptr if the dataset's backoff delay has
 * not elapsed or a site is unreachable. `fingerprints` caches the fingerprints computed in this
 * pass.
 */
static const char *check_fingerprint(TriggerDispatcher *triggers, const Trigger *trigger,
                                     GHashTable *fingerprints)
{
    const char *dataset = trigger->subject;
    const int64_t *not_before_us = g_hash_table_lookup(triggers->next_check_us, dataset);
    int64_t start_us = g_get_monotonic_time();
    if (g_hash_table_contains(fingerprints, dataset) ||
        (not_before_us != nullptr && start_us < *not_before_us))
        return g_hash_table_lookup(fingerprints, dataset);
    Budget *budget = background_thread_set_budget(&triggers->change_thread,
                                                  runner_new_budget(triggers->proxy->runner));
    char *fingerprint = compute_fingerprint(triggers->proxy, trigger->owner, dataset, budget);
    int64_t next_check_us =
        start_us + MIN((g_get_monotonic_time() - start_us) * CHECK_BACKOFF_FACTOR, MAX_BACKOFF_US);
    g_hash_table_insert(triggers->next_check_us, g_strdup(dataset),
                        g_memdup2(&next_check_us, sizeof next_check_us));
    g_hash_table_insert(fingerprints, (char *)dataset, fingerprint);
    return fingerprint;
}

static void check_dataset_changes(TriggerDispatcher *triggers)
{
    g_autoptr(GPtrArray) change_triggers = read_triggers(triggers, TRIGGER_CHANGE);
    g_autoptr(GHashTable) fingerprints =
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free);
    for (guint i = 0; i < change_triggers->len; i++) {
        const Trigger *trigger = change_triggers->pdata[i];
        if (!can_read_dataset(triggers, trigger, trigger->subject))
            continue;
        const char *fingerprint = check_fingerprint(triggers, trigger, fingerprints);
        if (fingerprint == nullptr || g_strcmp0(fingerprint, trigger->cursor) == 0)
            continue;
        g_autoptr(GString) details_json = g_string_new(nullptr);
        event_json_append_text(details_json, "dataset", trigger->subject);
        fire_trigger(triggers, trigger, trigger->subject, details_json, fingerprint);
    }
}

static void *run_timer_thread(void *argument)
{
    TriggerDispatcher *triggers = argument;
    int64_t last_boot_time_us = INT64_MAX;
    while (background_thread_sleep(&triggers->timer_thread, TICK_INTERVAL_US)) {
        int64_t boot_time_us = steady_clock_get_boot_time_us();
        if (boot_time_us + G_USEC_PER_SEC < last_boot_time_us)
            reschedule_after_clock_change(triggers);
        last_boot_time_us = boot_time_us;
        runs_run_maintenance(triggers->runs);
        /*
         * Check alert triggers first: a schedule that fires at every tick would otherwise starve
         * them.
         */
        g_autoptr(GPtrArray) alert_triggers = read_triggers(triggers, TRIGGER_ALERT);
        for (guint i = 0; i < alert_triggers->len; i++)
            check_alerts(triggers, alert_triggers->pdata[i]);
        g_autoptr(GPtrArray) schedule_triggers = read_triggers(triggers, TRIGGER_SCHEDULE);
        for (guint i = 0; i < schedule_triggers->len; i++)
            check_schedule(triggers, schedule_triggers->pdata[i]);
    }
    return nullptr;
}

/*
 * Polls datasets for changes. This loop has its own thread, so that a slow site does not delay
 * schedules and alerts.
 */
static void *run_change_thread(void *argument)
{
    TriggerDispatcher *triggers = argument;
    while (background_thread_sleep(&triggers->change_thread,
                                   (int64_t)MIN(triggers->limits->change_interval_s, INT32_MAX) *
                                       G_USEC_PER_SEC))
        check_dataset_changes(triggers);
    return nullptr;
}

TriggerDispatcher *triggers_start(const Proxy *proxy, Store *store, RunManager *runs,
                                  const ProcessLimits *limits, GError **error)
{
    TriggerDispatcher *triggers = g_new(TriggerDispatcher, 1);
    *triggers = (TriggerDispatcher){
        .proxy = proxy,
        .store = store,
        .runs = runs,
        .limits = limits,
        .scanned_cursors = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        .next_check_us = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .fire_lock = PTHREAD_MUTEX_INITIALIZER};
    if (background_thread_start(&triggers->timer_thread, run_timer_thread, triggers) == 0 &&
        background_thread_start(&triggers->change_thread, run_change_thread, triggers) == 0)
        return triggers;
    triggers_stop(triggers);
    error_set(error, ERROR_INTERNAL, "cannot start a thread for the triggers of processes");
    return nullptr;
}

void triggers_stop(TriggerDispatcher *triggers)
{
    if (triggers == nullptr)
        return;
    background_thread_stop(&triggers->timer_thread);
    background_thread_stop(&triggers->change_thread);
    g_hash_table_unref(triggers->scanned_cursors);
    g_hash_table_unref(triggers->next_check_us);
    g_free(triggers);
}

bool triggers_get_initial_cursor(const Proxy *proxy, const char *owner, TriggerKind kind,
                                 const char *subject, Budget *budget, char **trigger_cursor,
                                 GError **error)
{
    *trigger_cursor = nullptr;
    if (kind == TRIGGER_SCHEDULE) {
        *trigger_cursor = format_next_time(subject, error);
        return *trigger_cursor != nullptr;
    }
    if (kind == TRIGGER_ALERT) {
        bool is_wildcard = g_str_equal(subject, "*");
        g_autoptr(Watch) watch =
            is_wildcard ? nullptr : watches_find(proxy->watches, owner, subject, error);
        *trigger_cursor = format_number(events_get_end_cursor(proxy->events));
        return is_wildcard || watch != nullptr;
    }
    if (kind != TRIGGER_CHANGE)
        return true;
    if (authorization_get_user_dataset(proxy->accounts, proxy->site_registry, owner, subject,
                                       error) == nullptr)
        return false;
    /*
     * If the fingerprint is unavailable, the cursor stays nullptr and the first successful check
     * fires the trigger.
     */
    *trigger_cursor = compute_fingerprint(proxy, owner, subject, budget);
    return budget_check(budget, error);
}
