#include "common/engine/site_job.h"

#include "common/base/parallel.h"
#include "common/engine/metadata_steps.h"

void site_job_run_step(SiteJob *job, Step *step)
{
    const StepType *type = step_get_type(step->code);
    if (type->handler == HANDLER_ITEMSETS) {
        itemset_steps_run(&job->data, &job->itemset_search, step);
    } else if (type->handler == HANDLER_PATTERN_TYPE) {
        pattern_types[type->owner]->run_step(&job->data, &job->pattern_states[type->owner], step);
    } else if (type->handler == HANDLER_METADATA) {
        metadata_steps_run(&job->data, job->original_snapshot, step);
    } else if (type->handler == HANDLER_HISTORY && job->history.run != nullptr) {
        g_clear_pointer(&job->itemset_search, site_search_free);
        job->history.run(job->history.context, &job->data.snapshot, &step->fields, step->reply);
    } else if (type->handler == HANDLER_PLUGIN && step->code == STEP_START_PLUGIN) {
        plugin_site_start(job->plugin, job->data.snapshot, &step->fields, step->budget);
    } else if (type->handler == HANDLER_PLUGIN) {
        plugin_site_handle_request(job->plugin, &step->fields, step->reply);
    } else {
        byte_reader_set_failed(&step->fields);
    }
}

static void run_step(StepExecutor *executor, Step *step)
{
    site_job_run_step((SiteJob *)executor, step);
}

static void clear_job(StepExecutor *executor)
{
    SiteJob *job = (SiteJob *)executor;
    site_search_free(job->itemset_search);
    for (QueryKind kind = 0; kind < N_QUERY_KINDS; kind++)
        g_clear_pointer(&job->pattern_states[kind], pattern_types[kind]->free_site_state);
    plugin_site_free(job->plugin);
    snapshot_unref(job->data.snapshot);
    snapshot_unref(job->original_snapshot);
    g_clear_pointer(&job->history.context, job->history.free_context);
}

SiteJob *site_job_new(Snapshot *snapshot, const Plugin *plugin, unsigned thread_count,
                      Budget *budget)
{
    static const StepExecutorClass executor_class = {.run = run_step, .clear = clear_job};
    SiteJob *job = g_new(SiteJob, 1);
    *job = (SiteJob){STEP_EXECUTOR_INIT(&executor_class, budget),
                     {snapshot_ref(snapshot), parallel_get_thread_count(thread_count), budget},
                     snapshot_ref(snapshot),
                     .plugin = plugin != nullptr ? plugin_site_new(plugin) : nullptr};
    return job;
}
