/*
 * proxy/query/runner.h: the proxy's single entry point for executing a query. Thread-safe.
 * docs/internals/query-walkthrough.md describes each step.
 */
#pragma once

#include "common/plugins/plugin_directory.h"
#include "common/storage/audit.h"
#include "proxy/auth/accounts.h"
#include "proxy/cache/cache.h"
#include "proxy/query/job_request.h"
#include "proxy/query/scheduler.h"
#include "proxy/releases/release_store.h"

typedef struct {
    uint64_t max_jobs, max_memory_bytes, max_results;
} JobLimits;

/* Settings of the [jobs] section. */
extern const Setting job_settings[];

/* The user name of background cache refreshes. No account can have this name. */
#define RUNNER_REFRESH_USER "(cache)"

typedef struct Runner Runner;

/* Creates a Runner. Copies `limits`; the other arguments must outlive the Runner. */
[[nodiscard]] Runner *runner_new(const SiteRegistry *site_registry, Cache *cache,
                                 ReleaseStore *release_store, KnowledgeStore *knowledge,
                                 Accounts *accounts, Audit *audit, const PluginDirectory *plugins,
                                 const JobLimits *limits);
void runner_free(Runner *runner);

Scheduler *runner_get_scheduler(const Runner *runner);

/* Returns a new budget with the limits of one job. */
Budget *runner_new_budget(const Runner *runner);

/*
 * Returns a cached or newly mined result, provided that the user may read the dataset both before
 * and after mining, and that the result satisfies the sites' minimum cell size. Logs and audits the
 * outcome, and saves the result if the query has a save target. The caller frees the result.
 */
[[nodiscard]] QueryResult *runner_execute(Runner *runner, const JobRequest *request,
                                          GError **error);

/* Returns the current data fingerprint for `request`. Free it with g_free(). */
char *runner_get_fingerprint(Runner *runner, const JobRequest *request, GError **error);

/* Appends the runner's metrics to `text`, for /metrics. */
void runner_write_metrics(Runner *runner, GString *text);
