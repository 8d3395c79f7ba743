#include "common/sources/source.h"

#include <pthread.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/sources/connectors/source_request.h"
#include "common/sources/reading_choices.h"
#include "common/sources/source_loader.h"
#include "common/sources/source_spec.h"
#include "common/text/rows.h"

enum { STOP_LATENCY_US = 50000 };

struct Source {
    SourceSpec *spec;
    char *version_key;
    size_t memory_limit_bytes;
    /* The interval between scheduled reads in microseconds, or zero if reads are not scheduled. */
    int64_t interval_us;
    /*
     * The loader of the source's data. Accessed only by the thread that has set
     * `change_check_budget`.
     */
    SourceLoader *loader;
    SpillFinisher finish_spill;
    /*
     * Optional destination for the baskets of a read. Accessed only by the thread that has set
     * `change_check_budget`.
     */
    Spill *spill;

    pthread_mutex_t lock; /* Protects all fields below. */
    pthread_cond_t state_condition;
    Budget *change_check_budget; /* The budget of the change check in progress, or nullptr. */
    /* The latest data. Its snapshot is nullptr before the first read and after a failed read. */
    SourcePin latest_snapshot_pin;
    GError *failure;       /* The error of the last change check, or nullptr. */
    int64_t last_check_us; /* Monotonic time at which the last check started. */
    pthread_t scheduler_thread;
    bool has_scheduler, is_closing;
};

GPtrArray *source_read(const SourceSpec *spec, unsigned threads, Budget *budget, GError **error)
{
    g_autoptr(SourceLoader) loader = source_loader_new(spec, false, threads);
    GPtrArray *parts = nullptr;
    source_loader_read(loader, budget, false, &parts, error);
    return parts;
}

Source *source_new(const SourceSpec *spec, const char *version_key, unsigned threads,
                   size_t memory_limit_bytes)
{
    Source *source = g_atomic_rc_box_new0(Source);
    source->spec = source_spec_copy(spec);
    source->version_key = g_strdup(version_key);
    source->memory_limit_bytes = memory_limit_bytes;
    source->interval_us =
        (int64_t)source_option_get_number(spec, SETTING_READ_EVERY_SECONDS, 0) * G_TIME_SPAN_SECOND;
    source->loader = source_loader_new(source->spec, true, threads);
    pthread_mutex_init(&source->lock, nullptr);
    pthread_cond_init(&source->state_condition, nullptr);
    return source;
}

static void source_clear(void *pointer)
{
    Source *source = pointer;
    pthread_mutex_lock(&source->lock);
    source->is_closing = true;
    if (source->change_check_budget != nullptr)
        budget_cancel(source->change_check_budget);
    pthread_cond_broadcast(&source->state_condition);
    pthread_mutex_unlock(&source->lock);
    if (source->has_scheduler)
        pthread_join(source->scheduler_thread, nullptr);
    source_pin_clear(&source->latest_snapshot_pin);
    g_clear_error(&source->failure);
    source_loader_free(source->loader);
    source_spec_free(source->spec);
    g_free(source->version_key);
    pthread_cond_destroy(&source->state_condition);
    pthread_mutex_destroy(&source->lock);
}

Source *source_ref(Source *source)
{
    return source != nullptr ? g_atomic_rc_box_acquire(source) : nullptr;
}

void source_unref(Source *source)
{
    if (source != nullptr)
        g_atomic_rc_box_release_full(source, source_clear);
}

bool source_equal(const Source *source, const Source *other_source)
{
    if (source == nullptr || other_source == nullptr)
        return source == other_source;
    g_auto(GStrv) left_settings = source_spec_list_settings(source->spec);
    g_auto(GStrv) right_settings = source_spec_list_settings(other_source->spec);
    return g_strv_equal((const char *const *)left_settings, (const char *const *)right_settings);
}

const SourceSpec *source_get_spec(const Source *source)
{
    return source->spec;
}

void source_set_spill(Source *source, Spill *spill, SpillFinisher finish_spill)
{
    source->finish_spill = finish_spill;
    source->spill = spill;
    source_loader_set_spill(source->loader, spill);
}

bool source_has_spill(const Source *source)
{
    return source->spill != nullptr;
}

void source_invalidate(Source *source, const Snapshot *stale_snapshot)
{
    MUTEX_LOCK_SCOPED(&source->lock);
    while (source->change_check_budget != nullptr &&
           source->latest_snapshot_pin.snapshot == stale_snapshot)
        pthread_cond_wait(&source->state_condition, &source->lock);
    if (source->latest_snapshot_pin.snapshot == stale_snapshot) {
        source_loader_invalidate(source->loader);
        source_pin_clear(&source->latest_snapshot_pin);
        source->last_check_us = 0;
    }
}

/* Reads the source into `new_pin`, which is left without a snapshot if nothing has changed. */
static bool read_changes(Source *source, Budget *budget, bool is_background, SourcePin *new_pin,
                         GError **error)
{
    g_autoptr(GPtrArray) parts = nullptr;
    if (source_option_get_string(source->spec, SETTING_SITE_COLUMN) != nullptr &&
        source_option_get_string(source->spec, SETTING_SITE_VALUE) == nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "site-column requires site-value, because an agent serves one site");
    if (!source_loader_read(source->loader, budget, is_background, &parts, error))
        return false;
    if (parts == nullptr)
        return true;
    Snapshot *snapshot = ((SourcePart *)parts->pdata[0])->snapshot;
    g_autofree char *settings = source_options_format_semantic(source->spec);
    new_pin->version =
        snapshot_compute_version(snapshot, source->version_key, settings, budget, error);
    if (new_pin->version != nullptr)
        new_pin->snapshot = source->spill != nullptr
                                ? source->finish_spill(source->spill, snapshot, budget, error)
                                : snapshot_ref(snapshot);
    if (new_pin->snapshot == nullptr)
        source_loader_invalidate(source->loader);
    return new_pin->snapshot != nullptr;
}

/*
 * Checks the source for changes and updates `latest_snapshot_pin`. The caller must hold
 * `source->lock`, which is released during the read.
 */
static void check_for_changes(Source *source, Budget *budget, bool is_background)
{
    g_auto(SourcePin) new_pin = {.snapshot_time_us = g_get_real_time()};
    int64_t start_us = g_get_monotonic_time();
    GError *failure = nullptr;
    source->change_check_budget = budget;
    pthread_mutex_unlock(&source->lock);
    if (!read_changes(source, budget, is_background, &new_pin, &failure)) {
        g_autofree char *full_message = reading_choices_format_settings(failure->message);
        if (strchr(full_message, '\n') != nullptr || is_background)
            log_error("%s", full_message);
        error_strip_data_lines(failure);
        if (source->spill != nullptr)
            source->spill->abort_read(source->spill);
    }
    pthread_mutex_lock(&source->lock);
    source->change_check_budget = nullptr;
    /*
     * A cancelled read does not count as a change check, so each waiting thread starts a new check.
     */
    if (!g_error_matches(failure, FEDMINE_ERROR, ERROR_CANCELLED))
        source->last_check_us = start_us;
    g_clear_error(&source->failure);
    source->failure = failure;
    if (failure != nullptr || new_pin.snapshot != nullptr) {
        SourcePin old_pin = source->latest_snapshot_pin;
        source->latest_snapshot_pin = new_pin;
        new_pin = old_pin;
    } else {
        source->latest_snapshot_pin.snapshot_time_us = new_pin.snapshot_time_us;
    }
    pthread_cond_broadcast(&source->state_condition);
}

/*
 * Refreshes `source`, and retries once after ERROR_MEMORY_LIMIT. The old snapshot stays in memory
 * while the new one is read. If both together exceed the memory limit, the failed check releases
 * the old snapshot, so a second check may succeed.
 */
static void refresh_source(Source *source, Budget *budget, bool is_background)
{
    if (source->latest_snapshot_pin.snapshot != nullptr) {
        int64_t previous_check_us = source->last_check_us;
        g_autoptr(Budget) child_budget = budget_new_child(budget, budget->memory_limit_bytes);
        check_for_changes(source, child_budget, is_background);
        if (!g_error_matches(source->failure, FEDMINE_ERROR, ERROR_MEMORY_LIMIT))
            return;
        source->last_check_us = previous_check_us;
    }
    check_for_changes(source, budget, is_background);
}

static void refresh_in_background(Source *source)
{
    g_autoptr(Budget) budget = budget_new(source->memory_limit_bytes, 0);
    refresh_source(source, budget, true);
}

static void *run_scheduler(void *data)
{
    Source *source = data;
    MUTEX_LOCK_SCOPED(&source->lock);
    while (!source->is_closing) {
        int64_t next_read_us = source->last_check_us + source->interval_us;
        struct timespec deadline = timespec_from_us(next_read_us);
        if (source->change_check_budget != nullptr)
            pthread_cond_wait(&source->state_condition, &source->lock);
        else if (g_get_monotonic_time() < next_read_us)
            pthread_cond_clockwait(&source->state_condition, &source->lock, CLOCK_MONOTONIC,
                                   &deadline);
        else
            refresh_in_background(source);
    }
    return nullptr;
}

bool source_pin(Source *source, Budget *budget, SourcePin *pin, GError **error)
{
    *pin = (SourcePin){0};
    int64_t request_time_us = g_get_monotonic_time();
    pthread_mutex_lock(&source->lock);
    /*
     * Any change check that started after `request_time_us` satisfies this request, so all waiting
     * threads share the next check.
     */
    while (source->last_check_us <= request_time_us &&
           !(source->has_scheduler && source->latest_snapshot_pin.snapshot != nullptr)) {
        if (source->change_check_budget == nullptr) {
            refresh_source(source, budget, false);
            break;
        }
        struct timespec deadline = timespec_from_us(g_get_monotonic_time() + STOP_LATENCY_US);
        pthread_cond_clockwait(&source->state_condition, &source->lock, CLOCK_MONOTONIC, &deadline);
        if (!budget_check(budget, error)) {
            pthread_mutex_unlock(&source->lock);
            return false;
        }
    }
    if (source->interval_us > 0 && !source->has_scheduler)
        source->has_scheduler =
            pthread_create(&source->scheduler_thread, nullptr, run_scheduler, source) == 0;
    const SourcePin *latest_snapshot_pin = &source->latest_snapshot_pin;
    if (latest_snapshot_pin->snapshot != nullptr)
        *pin = (SourcePin){snapshot_ref(latest_snapshot_pin->snapshot),
                           g_strdup(latest_snapshot_pin->version),
                           latest_snapshot_pin->snapshot_time_us};
    else
        g_propagate_error(error, g_error_copy(source->failure));
    pthread_mutex_unlock(&source->lock);
    return pin->snapshot != nullptr;
}

void source_pin_clear(SourcePin *pin)
{
    g_clear_pointer(&pin->snapshot, snapshot_unref);
    g_clear_pointer(&pin->version, g_free);
}
