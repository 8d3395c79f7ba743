#include "proxy/query/runner.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/memory_pool.h"
#include "common/base/steady_clock.h"
#include "common/crypto/secret.h"
#include "common/query/floor.h"
#include "common/query/hierarchy_file.h"
#include "common/query/query_line.h"
#include "common/query/query_time.h"
#include "common/query/result_codec.h"
#include "common/query/window.h"
#include "common/soap/metrics.h"
#include "proxy/cache/read_through.h"
#include "proxy/query/result_saver.h"
#include "proxy/releases/release_lookup.h"
#include "proxy/sites/plugin_negotiation.h"
#include "proxy/sites/remote_job.h"
#include "proxy/sites/window_resolver.h"

constexpr size_t JOB_NAME_LENGTH = 16;
constexpr unsigned MAX_EXCLUSIVE_ATTEMPT_COUNT = 120;

const Setting job_settings[] = {
    {"max-jobs", SETTING_NUMBER, offsetof(JobLimits, max_jobs), "16"},
    {"max-memory", SETTING_BYTES, offsetof(JobLimits, max_memory_bytes), nullptr},
    {"max-results", SETTING_NUMBER, offsetof(JobLimits, max_results), "100000000"},
    {0},
};

struct Runner {
    const SiteRegistry *site_registry;
    KnowledgeStore *knowledge;
    Accounts *accounts;
    Audit *audit;
    const PluginDirectory *plugins;
    JobLimits limits;
    Scheduler *scheduler;
    SiteAuthorizationCache *authorizations;
    ReadThroughCache *read_through;
    Cache *cache;
    ReleaseStore *release_store;
    _Atomic uint64_t cached_result_count, mined_result_count;
};

/* The state of one request, which persists across its attempts. */
typedef struct {
    Runner *runner;
    JobRequest request; /* The caller's request without its save target. */
    ScheduledJob job;
    int64_t start_us;
    bool has_retried_plugin;
    bool is_update_disabled; /* Set after an attempt with `has_update_overhead` has failed. */
    /* The fields below describe the latest attempt. */
    /* The resolved dataset. Set once the attempt has reached the plug-in or cache lookup. */
    const Dataset *dataset;
    /*
     * The job's name at the sites. Set only if the attempt mined instead of using a cached result.
     */
    char *job_name;
    QueryResult *result;
    GError *failure;
    bool has_update_overhead; /* See CacheLookup. */
} QueryRun;

/* The resources of one attempt, which clear_attempt() frees. */
typedef struct {
    /* The cache request, whose query has the time window and the plug-in version resolved. */
    CacheRequest cache_request;
    Hierarchy *hierarchy;
    /*
     * A copy of the query with an absolute time range. Set only if the requested window is
     * relative.
     */
    Query *windowed_query;
    Plugin *plugin;
    Query plugin_query;
    char *plugin_note;
    CacheLookup lookup;
    RemoteJob remote_job;
} QueryAttempt;

static void clear_attempt(QueryAttempt *attempt)
{
    g_clear_pointer(&attempt->hierarchy, hierarchy_free);
    g_clear_pointer(&attempt->windowed_query, query_free);
    g_clear_pointer(&attempt->plugin, plugin_free);
    g_free(attempt->plugin_note);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(QueryAttempt, clear_attempt)

Runner *runner_new(const SiteRegistry *site_registry, Cache *cache, ReleaseStore *release_store,
                   KnowledgeStore *knowledge, Accounts *accounts, Audit *audit,
                   const PluginDirectory *plugins, const JobLimits *limits)
{
    Runner *runner = g_new(Runner, 1);
    *runner = (Runner){.site_registry = site_registry,
                       .cache = cache,
                       .release_store = release_store,
                       .knowledge = knowledge,
                       .accounts = accounts,
                       .audit = audit,
                       .plugins = plugins,
                       .limits = *limits,
                       .scheduler = scheduler_new(limits->max_jobs, MAX_EXCLUSIVE_ATTEMPT_COUNT),
                       .authorizations = site_authorization_new(cache)};
    runner->read_through = read_through_new(cache, runner->authorizations);
    memory_pool_configure(limits->max_memory_bytes);
    return runner;
}

void runner_free(Runner *runner)
{
    if (runner == nullptr)
        return;
    read_through_free(runner->read_through);
    site_authorization_free(runner->authorizations);
    scheduler_free(runner->scheduler);
    g_free(runner);
}

Budget *runner_new_budget(const Runner *runner)
{
    return budget_new(runner->limits.max_memory_bytes, runner->limits.max_results);
}

Scheduler *runner_get_scheduler(const Runner *runner)
{
    return runner->scheduler;
}

static bool is_cache_refresh(const JobRequest *request)
{
    return g_str_equal(request->user, RUNNER_REFRESH_USER);
}

static bool check_read_permission(const Runner *runner, const JobRequest *request,
                                  const Dataset *dataset, GError **error)
{
    return is_cache_refresh(request) ||
           accounts_check_dataset(runner->accounts, request->user, PERMISSION_READ, dataset->name,
                                  error);
}

/* Finds the dataset, checks that the user may read it, and initializes `attempt->cache_request`. */
static bool authorize_request(const Runner *runner, const JobRequest *request, Budget *budget,
                              QueryAttempt *attempt, GError **error)
{
    const Dataset *dataset =
        site_registry_find_dataset(runner->site_registry, request->dataset, error);
    attempt->cache_request =
        (CacheRequest){.dataset = dataset,
                       .user = request->user,
                       .query = request->query,
                       .budget = budget,
                       .is_background_refresh = request->origin == ORIGIN_CACHE,
                       .packed = request->packed};
    return dataset != nullptr && check_read_permission(runner, request, dataset, error);
}

/*
 * Reads the item hierarchy if the query needs it. The file is read for each request, so that an
 * edit takes effect immediately.
 */
static bool load_hierarchy(QueryAttempt *attempt, GError **error)
{
    CacheRequest *request = &attempt->cache_request;
    if (request->query->level == nullptr || request->dataset->hierarchy_path == nullptr)
        return true;
    request->hierarchy = attempt->hierarchy =
        hierarchy_read(request->dataset->hierarchy_path, request->budget, error);
    return attempt->hierarchy != nullptr;
}

/* Resolves a relative time window to an absolute range for the cache and the sites. */
static bool resolve_window(QueryAttempt *attempt, GError **error)
{
    CacheRequest *request = &attempt->cache_request;
    if (!window_is_relative(request->query))
        return true;
    request->query = attempt->windowed_query = query_copy(request->query);
    /*
     * Do not request the cache's serialized result, because it lacks the note about the resolved
     * window.
     */
    request->packed = nullptr;
    return window_resolver_resolve_bounds(request->dataset, attempt->windowed_query,
                                          request->budget, error);
}

/* Resolves the version of a plug-in, so that the result is cached under that version. */
static bool resolve_plugin(QueryRun *run, QueryAttempt *attempt, GError **error)
{
    CacheRequest *request = &attempt->cache_request;
    run->dataset = request->dataset;
    if (!request->query->type->uses_plugin)
        return true;
    attempt->plugin =
        plugin_negotiation_select(run->runner->plugins, request->dataset, request->query,
                                  request->budget, &attempt->plugin_note, error);
    if (attempt->plugin == nullptr)
        return false;
    attempt->plugin_query = *request->query;
    attempt->plugin_query.plugin.version = attempt->plugin->version;
    attempt->plugin_query.plugin.library = attempt->plugin;
    request->query = &attempt->plugin_query;
    request->packed = attempt->plugin_note == nullptr ? request->packed : nullptr;
    return true;
}

/*
 * Acquires a scheduler slot, and opens a job at the sites under `budget`. close_job() closes the
 * job and releases the slot.
 */
static Federation *open_job(QueryRun *run, QueryAttempt *attempt, Budget *budget, GError **error)
{
    const CacheRequest *request = &attempt->cache_request;
    if (!budget_check(request->budget, error))
        return nullptr;
    int64_t start_us = steady_clock_get_time_us();
    /* A retried job may still be open at a site under its previous name. */
    g_autofree char *token = secret_generate_token();
    g_free(run->job_name);
    run->job_name = run->request.job_name != nullptr
                        ? g_strdup_printf("%s-%.4s", run->request.job_name, token)
                        : g_strndup(token, JOB_NAME_LENGTH);
    attempt->remote_job.spec =
        (JobSpec){run->job_name, .user = request->user, .query = request->query, .budget = budget};
    scheduler_acquire_slot(&run->job);
    Federation *federation = remote_job_open(&attempt->remote_job, request->dataset, error);
    site_authorization_update(run->runner->authorizations, request->dataset,
                              attempt->remote_job.sites, *error, attempt->lookup.lookup_start_us);
    if (federation == nullptr)
        return nullptr;
    read_through_register_observer(&attempt->lookup, federation, start_us);
    return budget_check(request->budget, error) ? federation : nullptr;
}

static void close_job(QueryRun *run, QueryAttempt *attempt)
{
    if (attempt->remote_job.sites == nullptr)
        return;
    remote_job_close(&attempt->remote_job);
    scheduler_release_slot(&run->job);
}

static QueryResult *mine_at_sites(QueryRun *run, QueryAttempt *attempt, GError **error)
{
    const CacheRequest *request = &attempt->cache_request;
    Federation *federation = open_job(run, attempt, request->budget, error);
    return federation != nullptr
               ? federation_execute(federation, request->hierarchy, nullptr, error)
               : nullptr;
}

/*
 * Updates a cached result of earlier data. Returns nullptr if the query must be mined, for example
 * because an agent rejects the steps of an update. Mining reports any error that persists.
 */
static QueryResult *update_at_sites(QueryRun *run, QueryAttempt *attempt)
{
    g_autoptr(Budget) budget = read_through_begin_update(&attempt->lookup);
    if (budget == nullptr)
        return nullptr;
    g_autoptr(GError) failure = nullptr;
    Federation *federation = open_job(run, attempt, budget, &failure);
    QueryResult *result =
        federation != nullptr ? read_through_update_result(&attempt->lookup, federation) : nullptr;
    close_job(run, attempt);
    return result;
}

/* Returns whether the dataset is differentially private, in which case `run` has an outcome. */
static bool derive_from_release(QueryRun *run, const QueryAttempt *attempt)
{
    ReleaseLookup lookup;
    GError *failure = nullptr;
    if (is_cache_refresh(&run->request) ||
        !release_lookup_execute(run->runner->release_store, run->runner->cache,
                                &attempt->cache_request, &lookup, &failure))
        return false;
    g_clear_error(&run->failure);
    g_free(run->job_name);
    run->failure = failure;
    run->job_name = lookup.job_name;
    run->result = lookup.result;
    return true;
}

/* Sets `run->result` from a release, from the cache or by mining, or else sets `run->failure`. */
static void obtain_result(QueryRun *run, QueryAttempt *attempt)
{
    const CacheRequest *request = &attempt->cache_request;
    g_autoptr(Release) release =
        release_store_find(run->runner->release_store, request->dataset->name);
    if (release != nullptr && derive_from_release(run, attempt))
        return;
    run->result = read_through_look_up(run->runner->read_through, request, &attempt->lookup);
    if (run->result == nullptr) {
        run->result = update_at_sites(run, attempt);
        if (run->result == nullptr)
            run->result = mine_at_sites(run, attempt, &run->failure);
        if (run->result != nullptr)
            read_through_store(&attempt->lookup, run->result);
    }
    run->has_update_overhead = attempt->lookup.has_update_overhead;
    read_through_end_lookup(&attempt->lookup);
    close_job(run, attempt);
    /*
     * A differentially private site rejects every mining job, so a dataset without a release is
     * recognized only after a rejection, at no cost to other datasets.
     */
    if (release == nullptr && g_error_matches(run->failure, FEDMINE_ERROR, ERROR_FORBIDDEN) &&
        error_get_site(run->failure) != nullptr && release_lookup_is_private(request))
        derive_from_release(run, attempt);
}

static void add_window_note(QueryResult *result, const Query *windowed_query)
{
    g_autofree char *from = query_time_format(windowed_query->from);
    g_autofree char *before = query_time_format(windowed_query->before);
    bool is_future_window = windowed_query->before.unix_us > g_get_real_time() + G_TIME_SPAN_MINUTE;
    query_result_add_note(
        result, "the window is from %s and before %s%s", from, before,
        is_future_window ? "; some baskets are dated in the future, so check the senders' clocks "
                           "and time zones"
                         : "");
}

/*
 * Adds the result's notes, checks that the user may read the result, and ranks and serializes the
 * result if requested.
 */
static void finish_result(const QueryRun *run, const QueryAttempt *attempt, GError **error)
{
    const JobRequest *request = &run->request;
    QueryResult *result = run->result;
    if (attempt->plugin_note != nullptr)
        query_result_add_note(result, "%s", attempt->plugin_note);
    if (attempt->windowed_query != nullptr)
        add_window_note(result, attempt->windowed_query);
    g_auto(Buffer) packed = {.budget = result->budget};
    if (!check_read_permission(run->runner, request, run->dataset, error) ||
        !floor_check_result(result, error) ||
        (request->needs_ranking && !query_result_rank(result, error)) ||
        request->packed == nullptr || *request->packed != nullptr ||
        !result_pack(result, &packed, error))
        return;
    *request->packed =
        g_bytes_new_with_free_func(packed.data, packed.size, budget_free, packed.data);
    packed.data = nullptr;
}

static void discard_result(QueryRun *run)
{
    g_clear_pointer(&run->result, query_result_free);
    if (run->request.packed != nullptr)
        g_clear_pointer(run->request.packed, g_bytes_unref);
}

/*
 * Returns whether to make another attempt: after memory contention, once if a margin or an update
 * may have exceeded a memory limit, and once if a site may have removed the selected plug-in
 * version while the job waited for a scheduler slot.
 */
static bool prepare_next_attempt(QueryRun *run)
{
    if (run->failure != nullptr)
        discard_result(run);
    bool has_failed_with_overhead = run->failure != nullptr && run->has_update_overhead;
    run->has_update_overhead = false;
    run->is_update_disabled |= has_failed_with_overhead;
    if (has_failed_with_overhead &&
        g_error_matches(run->failure, FEDMINE_ERROR, ERROR_MEMORY_LIMIT)) {
        g_clear_error(&run->failure);
        scheduler_repeat_attempt(&run->job);
    } else if (run->request.query->type->uses_plugin && !run->has_retried_plugin &&
               run->job_name != nullptr &&
               g_error_matches(run->failure, FEDMINE_ERROR, ERROR_BAD_CONFIG) &&
               !budget_is_stopped(run->job.budget)) {
        run->has_retried_plugin = true;
        g_clear_error(&run->failure);
    } else if (scheduler_end_attempt(&run->job, &run->failure)) {
        run->has_retried_plugin = false;
    } else {
        return false;
    }
    g_clear_pointer(&run->job_name, g_free);
    return true;
}

/* Counts, audits and logs the outcome of the latest attempt. */
static void audit_outcome(QueryRun *run)
{
    const JobRequest *request = &run->request;
    const char *dataset = run->dataset != nullptr ? run->dataset->name : request->dataset;
    const char *query_kind = request->query->type->name;
    g_autofree char *job_name = g_steal_pointer(&run->job_name);
    const char *name = job_name != nullptr ? job_name : request->job_name;
    g_autofree char *query_line = query_to_line(request->query);
    if (run->result != nullptr)
        ++*(run->result->is_cached ? &run->runner->cached_result_count
                                   : &run->runner->mined_result_count);
    audit_write(run->runner->audit, &(AuditEntry){.user = request->user,
                                                  .action = query_kind,
                                                  .subject = dataset,
                                                  .detail = query_line,
                                                  .job = name,
                                                  .failure = run->failure});
    if (g_steal_pointer(&run->dataset) == nullptr)
        return;
    g_autofree char *outcome = log_format_status(run->failure);
    log_write(LOG_LEVEL_INFO, (LogFields){.job = name, .user = request->user},
              "%s%s: %s of %s for %s, %.3f s: %s", name != nullptr ? "job " : "cache",
              name != nullptr ? name : "", query_kind, dataset, request->user,
              (double)(g_get_monotonic_time() - run->start_us) / G_USEC_PER_SEC, outcome);
}

QueryResult *runner_execute(Runner *runner, const JobRequest *request, GError **error)
{
    const SaveTarget *save_target = &request->query->save_target;
    const Dataset *dataset =
        result_saver_authorize(runner->accounts, request->user, save_target, error)
            ? site_registry_find_dataset(runner->site_registry, request->dataset, error)
            : nullptr;
    if (dataset == nullptr)
        return nullptr;
    Query query_without_save = *request->query;
    query_without_save.save_target = (SaveTarget){};
    QueryRun run = {runner, *request,
                    .job = {request->user, request->request_id, request->origin == ORIGIN_CALL}};
    run.request.query = &query_without_save;
    /*
     * With a save target, `packed` is not requested, because the result would be serialized before
     * the "saved as" note is added.
     */
    run.request.packed = save_target->path == nullptr ? request->packed : nullptr;
    run.request.needs_ranking |= save_target->path != nullptr;

    RemovalCheckpoint removal_checkpoint =
        removal_tracker_get_checkpoint(runner->site_registry->removal_tracker, request->dataset);
    do {
        discard_result(&run);
        run.start_us = g_get_monotonic_time();
        scheduler_begin_job(runner->scheduler, &run.job, request->budget);
        do {
            g_auto(QueryAttempt) attempt = {};
            if (!authorize_request(runner, &run.request, run.job.budget, &attempt, &run.failure) ||
                !load_hierarchy(&attempt, &run.failure) ||
                !resolve_window(&attempt, &run.failure) ||
                !resolve_plugin(&run, &attempt, &run.failure))
                continue;
            attempt.cache_request.is_exclusive = run.job.is_exclusive;
            attempt.cache_request.is_update_disabled = run.is_update_disabled;
            obtain_result(&run, &attempt);
            if (run.result != nullptr)
                finish_result(&run, &attempt, &run.failure);
        } while (prepare_next_attempt(&run));
        audit_outcome(&run);
        /*
         * A cache refresh is not retried after a data removal, because the removal has purged the
         * cache entry.
         */
    } while (!is_cache_refresh(request) &&
             removal_checkpoint_prepare_retry(&removal_checkpoint, request->budget, &run.failure));

    /* Saving cannot be undone, so save only after the last retry. */
    if (run.failure == nullptr && result_saver_save(runner->knowledge, runner->accounts, run.result,
                                                    request, dataset->name, &run.failure))
        return run.result;
    discard_result(&run);
    g_propagate_error(error, run.failure);
    return nullptr;
}

char *runner_get_fingerprint(Runner *runner, const JobRequest *request, GError **error)
{
    g_auto(QueryAttempt) attempt = {};
    if (!authorize_request(runner, request, request->budget, &attempt, error) ||
        !load_hierarchy(&attempt, error))
        return nullptr;
    g_autoptr(Release) release =
        release_store_find(runner->release_store, attempt.cache_request.dataset->name);
    g_autofree char *fingerprint =
        read_through_get_fingerprint(runner->read_through, &attempt.cache_request, error);
    /* The version of a differentially private site is constant, but a release changes results. */
    return fingerprint != nullptr && release != nullptr
               ? g_strdup_printf("%s-%u", fingerprint, release->number)
               : g_steal_pointer(&fingerprint);
}

void runner_write_metrics(Runner *runner, GString *text)
{
    metrics_add(text, "fedmine_jobs", "Calls that are mining or waiting to mine.",
                (double)scheduler_count_calls(runner->scheduler));
    metrics_add(text, "fedmine_job_restarts_total", "Jobs that were restarted to run exclusively.",
                (double)scheduler_count_restarts(runner->scheduler));
    metrics_add(text, "fedmine_answers_mined_total", "Results mined at the sites.",
                (double)runner->mined_result_count);
    metrics_add(text, "fedmine_answers_updated_total",
                "Mined results that were updated from a cached result of earlier data.",
                (double)read_through_count_updates(runner->read_through));
    metrics_add(text, "fedmine_answers_cached_total", "Results served from the cache.",
                (double)runner->cached_result_count);
}
