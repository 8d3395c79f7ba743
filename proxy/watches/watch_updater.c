#include "proxy/watches/watch_updater.h"

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/crypto/secret.h"
#include "common/query/case_folding.h"
#include "common/query/floor.h"
#include "proxy/cache/incremental_miner.h"
#include "proxy/cache/subsumption.h"
#include "proxy/query/runner.h"
#include "proxy/sites/remote_job.h"
#include "proxy/sites/window_resolver.h"
#include "proxy/watches/event_generator.h"
#include "proxy/watches/pattern_counter.h"
#include "proxy/watches/watch_limits.h"

/*
 * The lowest minimum count at which incremental mining is used. Below this count, the upper bound
 * on untracked counts would reach the threshold at every slide and force the window to be mined
 * again.
 */
enum { MIN_TRACKED_COUNT = 8 };

/* The state of one watch between updates. */
typedef struct {
    Watch *watch;
    unsigned epoch;
    /* The watch's progress; nullptr before its first update and after a failure. */
    WatchProgress *progress;
    uint64_t delta_serial_number; /* Serial number of the last slide applied, or zero. */
    uint32_t min_count;           /* Minimum count of the last result. */
    /*
     * Monotonic time before which the watch is not retried after a failure, because a failing
     * update may be expensive.
     */
    int64_t backoff_until_us;
    uint32_t *named_counts; /* For a count query, the count of each itemset. */
} WatchState;

struct WatchUpdater {
    const Proxy *proxy;
    char *bookmark_name;
    uint64_t delta_serial_number;
    uint32_t basket_count; /* Number of baskets in the window at the last slide. */
    uint32_t floor;        /* The federation's minimum cell size at the last slide. */
    IncrementalMiner *incremental_miner;
    /*
     * The lowest minimum count to mine incrementally. The value is raised when a threshold requires
     * too many tracked itemsets.
     */
    uint32_t min_tracked_count;
    GHashTable *watch_states; /* Maps Watch pointers to WatchState. */
};

/* The state of one update pass. */
typedef struct {
    WatchUpdater *updater;
    WindowDelta window_delta;
    Budget *budget;
    QueryResult *basis_result; /* The tracked itemsets, or nullptr without an incremental miner. */
    bool was_mined;            /* Whether the window was mined to build the incremental miner. */
} UpdatePass;

static void watch_state_free(void *data)
{
    WatchState *state = data;
    watch_unref(state->watch);
    watch_progress_free(state->progress);
    g_free(state->named_counts);
    g_free(state);
}

WatchUpdater *watch_updater_new(const Proxy *proxy)
{
    WatchUpdater *updater = g_new(WatchUpdater, 1);
    *updater = (WatchUpdater){
        proxy, secret_generate_token(), .delta_serial_number = 1,
        .min_tracked_count = MIN_TRACKED_COUNT,
        .watch_states = g_hash_table_new_full(nullptr, nullptr, nullptr, watch_state_free)};
    return updater;
}

void watch_updater_free(WatchUpdater *updater)
{
    g_hash_table_unref(updater->watch_states);
    incremental_miner_free(updater->incremental_miner);
    g_free(updater->bookmark_name);
    g_free(updater);
}

Query *watch_updater_make_scope(const Watch *watch)
{
    Query *scope = query_new(QUERY_KIND_ITEMSETS);
    scope->window = watch->query->window;
    scope->from = watch->query->from;
    scope->before = watch->query->before;
    g_strfreev(scope->sites);
    scope->sites = g_strdupv(watch->query->sites);
    return scope;
}

static bool has_named_patterns(const Watch *watch)
{
    return watch->query->type->has_explicit_patterns;
}

static gboolean is_watch_removed(void *watch, [[maybe_unused]] void *state, void *watches)
{
    return !g_ptr_array_find(watches, watch, nullptr);
}

static void sync_watch_states(WatchUpdater *updater, const GPtrArray *watches)
{
    g_hash_table_foreach_remove(updater->watch_states, is_watch_removed, (void *)watches);
    for (guint i = 0; i < watches->len; i++) {
        Watch *watch = watches->pdata[i];
        const WatchState *old_state = g_hash_table_lookup(updater->watch_states, watch);
        unsigned epoch = watch_get_epoch(watch);
        if (old_state != nullptr && old_state->epoch == epoch)
            continue;
        /*
         * After a stream is removed, the bookmark's offsets refer to different baskets, so skip a
         * serial number to invalidate the bookmark.
         */
        updater->delta_serial_number += old_state != nullptr;
        WatchState state = {watch_ref(watch), .epoch = epoch};
        g_hash_table_insert(updater->watch_states, watch, g_memdup2(&state, sizeof state));
        updater->min_tracked_count = MIN_TRACKED_COUNT;
    }
}

/*
 * Returns a threshold that covers all `watches` that are eligible for incremental mining. If no
 * watch is eligible, `min_count` of the threshold is UINT32_MAX.
 */
static TrackingThreshold compute_shared_threshold(const UpdatePass *update_pass,
                                                  const GPtrArray *watches)
{
    TrackingThreshold threshold = {UINT32_MAX, 0};
    for (guint i = 0; i < watches->len; i++) {
        const WatchState *state =
            g_hash_table_lookup(update_pass->updater->watch_states, watches->pdata[i]);
        const Query *query = state->watch->query;
        uint32_t min_count =
            query_get_min_count(query, update_pass->window_delta.basket_counts[WINDOW_PART_ALL]);
        /*
         * For a top-k query, use the last result's minimum count less a margin, because the count
         * of the k-th pattern changes between slides.
         */
        if (min_count == 0)
            min_count = state->min_count - state->min_count / 8;
        if (has_named_patterns(state->watch) || min_count < update_pass->updater->min_tracked_count)
            continue;
        bool has_size_limit = query->itemset.max_size > 0 && query->pattern_class == KIND_ALL;
        threshold = (TrackingThreshold){
            MIN(threshold.min_count, min_count),
            MAX(threshold.max_size, has_size_limit ? query->itemset.max_size : UINT32_MAX)};
    }
    return threshold;
}

static void update_incremental_miner(UpdatePass *update_pass, TrackingThreshold threshold)
{
    WatchUpdater *updater = update_pass->updater;
    bool is_miner_needed = threshold.min_count != UINT32_MAX;
    if (updater->incremental_miner != nullptr &&
        !(is_miner_needed && incremental_miner_apply_delta(updater->incremental_miner,
                                                           &update_pass->window_delta, threshold)))
        g_clear_pointer(&updater->incremental_miner, incremental_miner_free);
    if (updater->incremental_miner == nullptr && is_miner_needed &&
        !budget_is_stopped(update_pass->budget)) {
        update_pass->was_mined = true;
        updater->incremental_miner = incremental_miner_new(
            &update_pass->window_delta, threshold, updater->proxy->watch_limits->max_patterns);
        g_autoptr(GError) failure = nullptr;
        budget_check(update_pass->budget, &failure);
        if (updater->incremental_miner != nullptr
                ? !incremental_miner_covers_threshold(updater->incremental_miner, threshold)
                : g_error_matches(failure, FEDMINE_ERROR, ERROR_MEMORY_LIMIT))
            updater->min_tracked_count = 2 * threshold.min_count;
    }
    if (updater->incremental_miner != nullptr)
        update_pass->basis_result = incremental_miner_build_basis(
            updater->incremental_miner, &update_pass->window_delta, threshold.min_count);
}

static bool apply_named_pattern_counts(UpdatePass *update_pass, WatchState *state, WindowPart part,
                                       const GPtrArray *patterns)
{
    if (update_pass->window_delta.basket_counts[part] == 0)
        return true;
    uint32_t n_sites = federation_get_sites(update_pass->window_delta.federation)->len;
    budget_auto uint32_t *counts = pattern_counter_count_patterns(
        &update_pass->window_delta, part, (const char *const *)patterns->pdata, patterns->len);
    for (size_t i = 0; counts != nullptr && i < (size_t)patterns->len * n_sites; i++)
        state->named_counts[i / n_sites] += part == WINDOW_PART_EXPIRED ? -counts[i] : counts[i];
    return counts != nullptr;
}

static bool are_sites_case_folded(const UpdatePass *update_pass)
{
    const GPtrArray *sites = federation_get_sites(update_pass->window_delta.federation);
    bool are_all_case_folded = true;
    for (guint i = 0; i < sites->len; i++)
        are_all_case_folded &= ((const Site *)sites->pdata[i])->state.is_case_folded;
    return are_all_case_folded;
}

/* Returns whether the slide starts from the window that `state` last processed. */
static bool is_delta_contiguous(const UpdatePass *update_pass, const WatchState *state)
{
    return update_pass->window_delta.has_bookmark &&
           state->delta_serial_number + 1 == update_pass->updater->delta_serial_number;
}

static WindowPatterns *count_named_patterns(UpdatePass *update_pass, WatchState *state,
                                            const Query *query, bool *was_mined)
{
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < query->itemsets_to_count->len; i++)
        g_ptr_array_add(patterns,
                        g_strjoinv(PATTERN_ITEM_SEPARATOR, query->itemsets_to_count->pdata[i]));
    const uint32_t *baskets = update_pass->window_delta.basket_counts;
    /*
     * Count the full window if it consists only of new baskets, because the previous window may
     * have been empty, in which case it is unknown whether the sites case-fold items.
     */
    *was_mined = !is_delta_contiguous(update_pass, state) ||
                 baskets[WINDOW_PART_ADDED] >= baskets[WINDOW_PART_ALL];
    if (*was_mined) {
        g_free(state->named_counts);
        state->named_counts = g_new0(uint32_t, patterns->len);
    }
    if (*was_mined
            ? !apply_named_pattern_counts(update_pass, state, WINDOW_PART_ALL, patterns)
            : !apply_named_pattern_counts(update_pass, state, WINDOW_PART_ADDED, patterns) ||
                  !apply_named_pattern_counts(update_pass, state, WINDOW_PART_EXPIRED, patterns))
        return nullptr;
    g_autoptr(WindowPatterns) window_patterns = window_patterns_new(
        patterns->len, baskets[WINDOW_PART_ALL],
        federation_get_floor(update_pass->window_delta.federation), update_pass->budget);
    for (guint i = 0; window_patterns != nullptr && i < patterns->len; i++) {
        if (!window_patterns_add(window_patterns, patterns->pdata[i], state->named_counts[i]))
            return nullptr;
    }
    return g_steal_pointer(&window_patterns);
}

/*
 * Executes `query` through the runner, like a client request. The query therefore reads the current
 * window, which may be newer than the slide.
 */
static QueryResult *execute_query(const UpdatePass *update_pass, const Watch *watch,
                                  const Query *query, Budget *budget, GError **error)
{
    const Proxy *proxy = update_pass->updater->proxy;
    JobRequest request = {.user = watch->user,
                          .dataset = watch->dataset,
                          .query = query,
                          .budget = budget,
                          .origin = ORIGIN_CACHE};
    return runner_execute(proxy->runner, &request, error);
}

static bool find_patterns(UpdatePass *update_pass, WatchState *state, const Query *query,
                          WatchUpdate *update, GError **error)
{
    const WatchLimits *limits = update_pass->updater->proxy->watch_limits;
    g_autoptr(Budget) budget =
        budget_new_child(update_pass->budget, update_pass->budget->memory_limit_bytes);
    uint32_t min_count =
        query_get_min_count(query, update_pass->window_delta.basket_counts[WINDOW_PART_ALL]);
    /*
     * A threshold below the minimum cell size is passed to execute_query(), which rejects the
     * query.
     */
    bool meets_floor =
        min_count == 0 || min_count >= federation_get_floor(update_pass->window_delta.federation);
    g_autoptr(QueryResult) result =
        update_pass->basis_result != nullptr && meets_floor
            ? subsumption_derive_result(update_pass->basis_result, INT64_MAX, query, budget)
            : nullptr;
    update->was_mined = update_pass->was_mined || result == nullptr;
    if (result == nullptr)
        result = execute_query(update_pass, state->watch, query, budget, error);
    if (result == nullptr || !floor_check_result(result, error))
        return false;
    if (query_result_get_size(result) > limits->max_patterns)
        return error_set(error, ERROR_RESULT_LIMIT,
                         "%" G_GUINT64_FORMAT
                         " patterns exceed the limit for a watch (max-patterns in [watches]); "
                         "raise --min-support or --min-count, or set --top",
                         query_result_get_size(result));
    state->min_count = result->min_count;
    update->patterns = window_patterns_from_result(result);
    return budget_check(budget, error);
}

/*
 * Executes the watch's query, which saves a new version, and replaces `update->patterns` with the
 * saved patterns. Returns the note that names the version.
 */
static char *save_result(const UpdatePass *update_pass, const Watch *watch, WatchUpdate *update,
                         GError **error)
{
    g_autoptr(Budget) budget =
        budget_new_child(update_pass->budget, update_pass->budget->memory_limit_bytes);
    g_autoptr(QueryResult) result = execute_query(update_pass, watch, watch->query, budget, error);
    if (result == nullptr)
        return nullptr;
    window_patterns_unref(update->patterns);
    update->patterns = window_patterns_from_result(result);
    update->was_mined = true;
    return budget_check(budget, error) ? g_strdup(result->notes->pdata[result->notes->len - 1])
                                       : nullptr;
}

static WatchProgress *load_progress(Watch *watch)
{
    DriftMonitor *drift =
        drift_new(fraction_to_double(watch->false_alarm_rate), has_named_patterns(watch));
    MUTEX_LOCK_SCOPED(&watch->lock);
    return watch_progress_new(drift, watch->packed_progress);
}

static bool update_watch(UpdatePass *update_pass, WatchState *state, WatchUpdate *update,
                         GError **error)
{
    Watch *watch = state->watch;
    WindowDelta *window_delta = &update_pass->window_delta;
    g_autoptr(Query) query = query_copy(watch->query);
    save_target_clear(&query->save_target);
    query->save_target = (SaveTarget){0};
    if (are_sites_case_folded(update_pass) && window_delta->basket_counts[WINDOW_PART_ALL] > 0)
        fold_query_items(query);
    if (has_named_patterns(watch))
        update->patterns = count_named_patterns(update_pass, state, query, &update->was_mined);
    else if (!find_patterns(update_pass, state, query, update, error))
        return false;
    if (state->progress == nullptr)
        state->progress = load_progress(watch);
    update->progress = state->progress;
    if (update->patterns == nullptr ||
        !watch_progress_advance(update->progress, update->patterns, window_delta,
                                is_delta_contiguous(update_pass, state), update->site_drifts))
        return budget_check(update_pass->budget, error);
    bool should_save = event_generator_will_save(watch, update->progress->unreported_basket_count,
                                                 window_delta->basket_counts[WINDOW_PART_ALL]);
    g_autofree char *save_note =
        should_save ? save_result(update_pass, watch, update, error) : nullptr;
    WatchUpdate final_update = *update;
    final_update.save_note = save_note;
    return (!should_save || save_note != nullptr) &&
           event_generator_update(watch, update_pass->updater->proxy->events, &final_update, error);
}

static bool update_all_watches(UpdatePass *update_pass, const GPtrArray *watches)
{
    const WindowDelta *window_delta = &update_pass->window_delta;
    uint32_t floor = federation_get_floor(window_delta->federation);
    bool is_unchanged = window_delta->basket_counts[WINDOW_PART_ADDED] +
                                window_delta->basket_counts[WINDOW_PART_EXPIRED] ==
                            0 &&
                        floor == update_pass->updater->floor;
    update_pass->updater->floor = floor;
    bool all_succeeded = true;
    for (guint i = 0; i < watches->len && !budget_is_stopped(update_pass->budget); i++) {
        WatchState *state =
            g_hash_table_lookup(update_pass->updater->watch_states, watches->pdata[i]);
        int64_t start_us = g_get_monotonic_time();
        if (start_us < state->backoff_until_us) {
            all_succeeded = false;
            continue;
        }
        g_autoptr(GArray) site_drifts = drift_list_new();
        WatchUpdate update = {.site_drifts = site_drifts, .epoch = state->epoch};
        g_autoptr(GError) failure = nullptr;
        bool ok = (is_unchanged && is_delta_contiguous(update_pass, state)) ||
                  update_watch(update_pass, state, &update, &failure);
        window_patterns_unref(update.patterns);
        state->delta_serial_number = ok ? update_pass->updater->delta_serial_number : 0;
        if (!ok)
            g_clear_pointer(&state->progress, watch_progress_free);
        if (!ok && !budget_is_stopped(update_pass->budget)) {
            event_generator_report_error(state->watch, update_pass->updater->proxy->events,
                                         state->epoch, failure);
            state->backoff_until_us =
                start_us + UPDATER_FAILURE_BACKOFF_FACTOR * (g_get_monotonic_time() - start_us);
        }
        all_succeeded &= ok;
    }
    return all_succeeded;
}

/*
 * Returns the watch with the most general query, against which the sites evaluate their disclosure
 * policies for the job.
 */
static const Watch *find_most_general_watch(const GPtrArray *watches)
{
    const Watch *most_general_watch = watches->pdata[0];
    for (guint i = 1; i < watches->len; i++) {
        const Watch *watch = watches->pdata[i];
        most_general_watch =
            watch->query->type->disclosure_level > most_general_watch->query->type->disclosure_level
                ? watch
                : most_general_watch;
    }
    return most_general_watch;
}

bool watch_updater_run(WatchUpdater *updater, const GPtrArray *watches, const Dataset *dataset,
                       Budget *budget, GError **error)
{
    sync_watch_states(updater, watches);
    const Watch *watch = find_most_general_watch(watches);
    g_autoptr(Query) query = query_copy(watch->query);
    if (!window_resolver_resolve_bounds(dataset, query, budget, error))
        return false;
    g_autofree char *job_name =
        g_strdup_printf(HISTORY_WATCH_JOB_PREFIX "%.8s-%" G_GUINT64_FORMAT, updater->bookmark_name,
                        (uint64_t)g_get_monotonic_time());
    g_auto(RemoteJob)
        job = {.spec = {job_name, .user = watch->user, .query = query, .budget = budget}};
    Federation *federation = remote_job_open(&job, dataset, error);
    if (federation == nullptr)
        return false;
    UpdatePass update_pass = {.updater = updater, .budget = budget};
    bool all_succeeded = false;
    g_autofree uint64_t *offsets = g_new(uint64_t, federation_get_sites(federation)->len);
    if (history_steps_advance_bookmark(&update_pass.window_delta, federation,
                                       updater->bookmark_name, updater->delta_serial_number++,
                                       offsets)) {
        /*
         * Ignore the bookmark if the basket totals are inconsistent, which happens when a site has
         * left the dataset and its bookmark is no longer requested.
         */
        update_pass.window_delta.has_bookmark &=
            updater->basket_count + update_pass.window_delta.basket_counts[WINDOW_PART_ADDED] ==
            update_pass.window_delta.basket_counts[WINDOW_PART_ALL] +
                update_pass.window_delta.basket_counts[WINDOW_PART_EXPIRED];
        updater->basket_count = update_pass.window_delta.basket_counts[WINDOW_PART_ALL];
        update_incremental_miner(&update_pass, compute_shared_threshold(&update_pass, watches));
        all_succeeded = update_all_watches(&update_pass, watches);
    }
    query_result_free(update_pass.basis_result);
    history_steps_clear_delta(&update_pass.window_delta);
    /*
     * A cancelled update leaves partially updated counts. Skipping a serial number makes the next
     * update discard them.
     */
    updater->delta_serial_number += budget_is_stopped(budget);
    return budget_check(budget, error) && all_succeeded;
}
