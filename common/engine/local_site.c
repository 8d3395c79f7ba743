#include "common/engine/local_site.h"

#include "common/dataset/time_range.h"
#include "common/engine/site_job.h"
#include "common/mining/itemsets/depth_first.h"

typedef struct {
    Site site;
    Snapshot *snapshot;
    bool should_compute_version;
    Budget *budget;
    unsigned thread_count;
    SiteJob *job; /* The site's job; nullptr until the site is opened. */
} LocalSite;

/*
 * A pending step. The step is executed lazily in receive_reply(), so it runs on the coordinator's
 * threads.
 */
struct SiteCall {
    const uint8_t *step;
    size_t size;
};

static bool open_site(Site *site, GError **error)
{
    LocalSite *local_site = (LocalSite *)site;
    g_autoptr(Snapshot) selected_snapshot =
        snapshot_select_for_query(local_site->snapshot, site->query, local_site->budget, error);
    if (selected_snapshot == nullptr)
        return false;
    const Plugin *plugin = site->query != nullptr ? site->query->plugin.library : nullptr;
    local_site->job =
        site_job_new(selected_snapshot, plugin, local_site->thread_count, local_site->budget);
    site->state = (SiteState){.n_baskets = selected_snapshot->n_baskets,
                              .snapshot_time_us = g_get_real_time(),
                              .notes = snapshot_copy_strings(selected_snapshot->notes),
                              .bins = snapshot_copy_strings(selected_snapshot->bins),
                              .has_labels = snapshot_has_labels(selected_snapshot),
                              .is_case_folded = !snapshot_is_case_sensitive(selected_snapshot)};
    /*
     * The version hash requires no secret key, because the local user already has read access to
     * the input files.
     */
    site->state.version =
        local_site->should_compute_version
            ? snapshot_compute_version(local_site->snapshot, "", "", local_site->budget, error)
            : g_strdup("");
    return site->state.version != nullptr;
}

static SiteCall *send_step([[maybe_unused]] Site *site, const uint8_t *step, size_t size,
                           [[maybe_unused]] GError **error)
{
    return g_memdup2(&(SiteCall){step, size}, sizeof(SiteCall));
}

static bool receive_reply(Site *site, SiteCall *call, Buffer *reply, GError **error)
{
    g_autofree SiteCall *owned_call = call;
    return step_executor_execute(&((LocalSite *)site)->job->executor, owned_call->step,
                                 owned_call->size, reply, error);
}

static void free_site(Site *site)
{
    site_job_free(((LocalSite *)site)->job);
    snapshot_unref(((LocalSite *)site)->snapshot);
}

static void mine_local_site(Site *site, struct Plan *plan)
{
    depth_first_mine(((LocalSite *)site)->job->data.snapshot, plan);
}

static const void *get_pattern_state(Site *site, QueryKind kind)
{
    return ((LocalSite *)site)->job->pattern_states[kind];
}

static Site *duplicate_site(const Site *site, [[maybe_unused]] const Query *query,
                            [[maybe_unused]] const char *job_suffix)
{
    const LocalSite *local_site = (const LocalSite *)site;
    return local_site_new(site->name, local_site->snapshot, false, local_site->thread_count,
                          local_site->budget);
}

Site *local_site_new(const char *name, Snapshot *snapshot, bool should_compute_version,
                     unsigned thread_count, Budget *budget)
{
    static const SiteClass site_class = {open_site,     send_step,       receive_reply,
                                         free_site,     mine_local_site, get_pattern_state,
                                         duplicate_site};
    LocalSite *local_site = g_new(LocalSite, 1);
    *local_site = (LocalSite){{.class = &site_class, .name = g_strdup(name)},
                              snapshot_ref(snapshot),
                              should_compute_version,
                              budget,
                              thread_count,
                              nullptr};
    return &local_site->site;
}
