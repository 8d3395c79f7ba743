/* common/engine/site_job.h: the StepExecutor that mines one pinned snapshot in this process. */
#pragma once

#include "common/mining/itemsets/itemset_steps.h"
#include "common/plugins/plugin_site.h"

/* The handler of STEP_HISTORY, which the agent provides. */
typedef struct {
    /* Executes the step, and may replace `*snapshot`. */
    void (*run)(void *context, Snapshot **snapshot, ByteReader *step, Buffer *reply);
    void *context;
    GDestroyNotify free_context;
} HistoryHandler;

/* The mining state of one job at a site. The struct owns all its members. */
typedef struct {
    StepExecutor executor;
    SiteData data;
    /* The snapshot before any hierarchy roll-up, which retains the item labels. */
    Snapshot *original_snapshot;
    SiteSearch *itemset_search;
    void *pattern_states[N_QUERY_KINDS]; /* The state of each PatternType.run_step, or nullptr. */
    PluginSite *plugin;
    /* Optional. The handler of STEP_HISTORY, which must be set before the first step. */
    HistoryHandler history;
} SiteJob;

/*
 * Creates a job that holds references to `snapshot` and `budget`, and a copy of `plugin`, which may
 * be nullptr.
 */
[[nodiscard]] SiteJob *site_job_new(Snapshot *snapshot, const Plugin *plugin, unsigned thread_count,
                                    Budget *budget);

/*
 * Executes `step` on behalf of another StepExecutor. The calling executor is responsible for
 * locking and for checking that `step` was decoded completely.
 */
void site_job_run_step(SiteJob *job, Step *step);

static inline void site_job_free(SiteJob *job)
{
    step_executor_free((StepExecutor *)job);
}
