#include "proxy/watches/event_generator.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "proxy/watches/events.h"

/* A watch's progress is written to disk with every event, and otherwise at this interval. */
enum { PROGRESS_SAVE_INTERVAL_US = 10 * G_USEC_PER_SEC };

static Event make_event(const Watch *watch, EventKind kind, const char *message,
                        const GArray *changes)
{
    return (Event){.kind = kind,
                   .user = watch->user,
                   .source = watch->name,
                   .dataset = watch->dataset,
                   .message = message,
                   .changes = changes != nullptr ? (const void *)changes->data : nullptr,
                   .n_changes = changes != nullptr ? changes->len : 0};
}

/* Formats a summary such as "bread, jam rose (the first of 4 patterns)". */
static char *format_summary_message(const GArray *changes, const char *verb)
{
    const PatternChange *first_change = &g_array_index(changes, PatternChange, 0);
    g_autofree char *pattern = pattern_text_to_display(first_change->pattern);
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "%s %s%s", pattern, verb, first_change->status);
    if (*verb != '\0')
        g_string_append(text, " its threshold");
    if (changes->len > 1)
        g_string_append_printf(text, " (the first of %u patterns)", changes->len);
    return g_string_free(text, FALSE);
}

/* Returns whether `watch` must emit a report even if its patterns are unchanged. */
static bool is_report_required(const Watch *watch, uint64_t unreported_basket_count,
                               uint32_t basket_count)
{
    if (watch->report_interval > 0)
        return unreported_basket_count >= (uint64_t)watch->report_interval;
    return watch->query->save_target.path != nullptr &&
           unreported_basket_count >= MAX(basket_count, 1);
}

bool event_generator_will_save(Watch *watch, uint64_t unreported_basket_count,
                               uint32_t basket_count)
{
    pthread_mutex_lock(&watch->lock);
    bool is_required = watch->state_slots[WATCH_STATE_REPORTED] == nullptr ||
                       is_report_required(watch, unreported_basket_count, basket_count);
    pthread_mutex_unlock(&watch->lock);
    return is_required && watch->query->save_target.path != nullptr;
}

/* The state for writing one update. `transaction` is nullptr until the first write. */
typedef struct {
    Watch *watch;
    EventLog *events;
    const WatchUpdate *update;
    Transaction *transaction;
} UpdateWriter;

static Transaction *get_write_transaction(UpdateWriter *writer)
{
    if (writer->transaction == nullptr)
        writer->transaction =
            store_begin_transaction(events_get_store(writer->events), STORE_WRITE);
    return writer->transaction;
}

static void emit_event(UpdateWriter *writer, EventKind kind, const char *message,
                       const GArray *changes)
{
    Event event = make_event(writer->watch, kind, message, changes);
    events_add(writer->events, get_write_transaction(writer), &event);
}

static void report_drift(UpdateWriter *writer, const SiteDrift *drift)
{
    g_autofree char *message = format_summary_message(drift->changes, "");
    Event event = make_event(writer->watch, EVENT_DRIFT, message, drift->changes);
    event.site = drift->site;
    events_add(writer->events, get_write_transaction(writer), &event);
}

/*
 * Emits a change event if a report is required or the patterns have changed. Returns true if the
 * update's patterns were stored as WATCH_STATE_REPORTED.
 */
static bool report_change(UpdateWriter *writer)
{
    const Watch *watch = writer->watch;
    const WatchUpdate *update = writer->update;
    const WindowPatterns *current_patterns = update->patterns;
    const WindowPatterns *previous_patterns = watch->state_slots[WATCH_STATE_REPORTED];
    bool has_save_target = watch->query->save_target.path != nullptr;
    bool is_required = has_save_target
                           ? update->save_note != nullptr
                           : is_report_required(watch, update->progress->unreported_basket_count,
                                                current_patterns->baskets);
    if (previous_patterns != nullptr && !is_required &&
        (has_save_target || watch->report_interval > 0))
        return false;
    if (previous_patterns != nullptr) {
        WindowComparison comparison =
            window_patterns_compare(current_patterns, previous_patterns, false);
        g_autoptr(GArray) changes = comparison.changes;
        if (!is_required && changes->len == 0)
            return false;
        g_autofree char *message = g_strdup_printf(
            "%zu emerged, %zu faded, %zu stable in %u baskets%s%s", comparison.added_count,
            comparison.removed_count, comparison.unchanged_count, current_patterns->baskets,
            has_save_target ? "; " : "", has_save_target ? update->save_note : "");
        emit_event(writer, EVENT_CHANGE, message, changes);
    }
    watch_write_report(get_write_transaction(writer), watch, current_patterns);
    return true;
}

static Alarm evaluate_alarm(const Watch *watch, const WindowPatterns *current_patterns,
                            uint32_t count)
{
    if (current_patterns->baskets == 0)
        return ALARM_NONE;
    if (fraction_is_set(watch->upper_threshold) &&
        count >= fraction_multiply_ceil(watch->upper_threshold, current_patterns->baskets))
        return ALARM_ABOVE;
    uint64_t min_count =
        fraction_is_set(watch->lower_threshold)
            ? fraction_multiply_ceil(watch->lower_threshold, current_patterns->baskets)
            : 0;
    /*
     * A suppressed count is known only to be below the minimum cell size, so a threshold below that
     * size raises no alarm.
     */
    return count < min_count && min_count >= current_patterns->floor ? ALARM_BELOW : ALARM_NONE;
}

static void emit_alarm_event(UpdateWriter *writer, EventKind kind, const GArray *changes)
{
    g_autofree char *message = changes->len > 0 ? format_summary_message(changes, "is ") : nullptr;
    if (message != nullptr)
        emit_event(writer, kind, message, changes);
}

/*
 * Emits alarm events and returns the active alarms if they have changed; otherwise returns nullptr.
 */
static WindowPatterns *report_alarms(UpdateWriter *writer, Budget *budget)
{
    const Watch *watch = writer->watch;
    const WindowPatterns *current_patterns = writer->update->patterns;
    const WindowPatterns *previous_patterns =
        watch->current_patterns != nullptr ? watch->current_patterns : current_patterns;
    const WindowPatterns *previous_alarms = watch->state_slots[WATCH_STATE_ALARMS];
    uint32_t size = dictionary_get_size(current_patterns->patterns);
    g_autoptr(WindowPatterns) alarm_states = window_patterns_new(size, 0, 0, budget);
    g_autoptr(GArray) raised_changes = g_array_new(FALSE, FALSE, sizeof(PatternChange));
    g_autoptr(GArray) cleared_changes = g_array_new(FALSE, FALSE, sizeof(PatternChange));
    for (uint32_t id = 0; alarm_states != nullptr && id < size; id++) {
        const char *pattern = dictionary_get_text(current_patterns->patterns, id);
        Alarm alarm = evaluate_alarm(watch, current_patterns, current_patterns->counts[id]);
        if (alarm == ALARM_NONE || !window_patterns_add(alarm_states, pattern, alarm) ||
            (previous_alarms != nullptr &&
             window_patterns_get_count(previous_alarms, pattern) == alarm))
            continue;
        PatternChange change = window_patterns_make_change(
            current_patterns, previous_patterns, alarm == ALARM_ABOVE ? "above" : "below", pattern);
        g_array_append_val(raised_changes, change);
    }
    if (budget_is_stopped(budget))
        return nullptr;
    for (uint32_t id = 0;
         previous_alarms != nullptr && id < dictionary_get_size(previous_alarms->patterns); id++) {
        const char *pattern = dictionary_get_text(previous_alarms->patterns, id);
        PatternChange change =
            window_patterns_make_change(current_patterns, previous_patterns, "within", pattern);
        if (window_patterns_get_count(alarm_states, pattern) == ALARM_NONE)
            g_array_append_val(cleared_changes, change);
    }
    if (raised_changes->len + cleared_changes->len == 0)
        return nullptr;
    emit_alarm_event(writer, EVENT_ALERT, raised_changes);
    emit_alarm_event(writer, EVENT_CLEARED, cleared_changes);
    watch_write_state(get_write_transaction(writer), watch, WATCH_STATE_ALARMS, alarm_states);
    return g_steal_pointer(&alarm_states);
}

/*
 * Writes the watch's progress if the update has written anything else or the save interval has
 * elapsed. Returns the serialized progress, or nullptr if nothing was written.
 */
static GBytes *write_progress(UpdateWriter *writer, Budget *budget)
{
    if (writer->transaction == nullptr &&
        g_get_monotonic_time() - writer->watch->progress_written_us < PROGRESS_SAVE_INTERVAL_US)
        return nullptr;
    GBytes *packed_progress = watch_progress_pack(writer->update->progress, budget);
    if (packed_progress != nullptr)
        watch_write_progress(get_write_transaction(writer), writer->watch, packed_progress);
    return packed_progress;
}

static void replace_patterns(WindowPatterns **slot, WindowPatterns *patterns)
{
    WindowPatterns *old_patterns = *slot;
    *slot = window_patterns_ref(patterns);
    window_patterns_unref(old_patterns);
}

static bool apply_update_locked(UpdateWriter *writer, GError **error)
{
    Watch *watch = writer->watch;
    const WatchUpdate *update = writer->update;
    g_autoptr(Budget) budget = budget_new(0, 0);
    if (watch->failure != nullptr)
        emit_event(writer, EVENT_RESUMED, "the watch is up to date again", nullptr);
    for (guint i = 0; i < update->site_drifts->len; i++)
        report_drift(writer, &g_array_index(update->site_drifts, SiteDrift, i));
    bool is_reported = report_change(writer);
    if (is_reported)
        update->progress->unreported_basket_count = 0;
    bool has_thresholds =
        fraction_is_set(watch->upper_threshold) || fraction_is_set(watch->lower_threshold);
    g_autoptr(WindowPatterns) alarm_states =
        has_thresholds ? report_alarms(writer, budget) : nullptr;
    g_autoptr(GBytes) packed_progress = write_progress(writer, budget);
    if (!budget_check(budget, error) ||
        (writer->transaction != nullptr &&
         !events_commit(writer->events, writer->transaction, error)))
        return false;
    if (is_reported) {
        replace_patterns(&watch->state_slots[WATCH_STATE_PREVIOUS],
                         watch->state_slots[WATCH_STATE_REPORTED]);
        replace_patterns(&watch->state_slots[WATCH_STATE_REPORTED], update->patterns);
    }
    if (alarm_states != nullptr)
        replace_patterns(&watch->state_slots[WATCH_STATE_ALARMS], alarm_states);
    if (packed_progress != nullptr) {
        g_bytes_unref(watch->packed_progress);
        watch->packed_progress = g_bytes_ref(packed_progress);
        watch->progress_written_us = g_get_monotonic_time();
    }
    replace_patterns(&watch->current_patterns, update->patterns);
    watch->update_count++;
    watch->mining_count += update->was_mined;
    watch->updated_us = g_get_real_time();
    g_clear_error(&watch->failure);
    pthread_cond_broadcast(&watch->update_condition);
    return true;
}

bool event_generator_update(Watch *watch, EventLog *events, const WatchUpdate *update,
                            GError **error)
{
    UpdateWriter writer = {watch, events, update, nullptr};
    MUTEX_LOCK_SCOPED(&watch->lock);
    bool ok =
        watch->is_removed || watch->epoch != update->epoch || apply_update_locked(&writer, error);
    if (writer.transaction != nullptr)
        store_end_transaction(writer.transaction);
    return ok;
}

static void record_error(Watch *watch, EventLog *events, const GError *failure)
{
    Event event = make_event(watch, EVENT_ERROR, failure->message, nullptr);
    event.site = error_get_site(failure);
    g_autoptr(GError) error = nullptr;
    /*
     * If the watch has never updated successfully, post no event: the request that adds the watch
     * returns the error.
     */
    if (watch->failure == nullptr && !watch->is_removed &&
        watch->state_slots[WATCH_STATE_REPORTED] != nullptr && !events_post(events, &event, &error))
        log_write(LOG_LEVEL_ERROR, (LogFields){.user = watch->user},
                  "watch %s of %s: cannot record its error event: %s", watch->name, watch->user,
                  error->message);
    g_clear_error(&watch->failure);
    watch->failure = g_error_copy(failure);
    watch->failure_epoch = watch->epoch;
    pthread_cond_broadcast(&watch->update_condition);
}

void event_generator_report_error(Watch *watch, EventLog *events, unsigned epoch,
                                  const GError *failure)
{
    MUTEX_LOCK_SCOPED(&watch->lock);
    if (watch->epoch == epoch)
        record_error(watch, events, failure);
}
