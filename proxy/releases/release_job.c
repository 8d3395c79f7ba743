#include "proxy/releases/release_job.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/scoped_lock.h"
#include "common/crypto/secret.h"
#include "common/engine/federation.h"
#include "common/protocol/shared_bins.h"
#include "proxy/releases/release_builder.h"
#include "proxy/sites/policy_check.h"

/* The sites of each kind form a separate federation. */
typedef enum { SITES_IN_ROSTER, SITES_OUTSIDE_ROSTER, SITES_EXACT, SITE_KIND_COUNT } SiteKind;

typedef struct {
    Budget *budget;
    Query *query;
    JobSpec noisy_spec, exact_spec;
    GPtrArray *sites[SITE_KIND_COUNT];
    Federation *federations[SITE_KIND_COUNT];
} ReleaseJob;

static void clear_job(ReleaseJob *job)
{
    for (SiteKind kind = 0; kind < SITE_KIND_COUNT; kind++) {
        federation_free(job->federations[kind]);
        g_clear_pointer(&job->sites[kind], g_ptr_array_unref);
    }
    query_free(job->query);
    budget_unref(job->budget);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReleaseJob, clear_job)

void release_outcome_clear(ReleaseOutcome *outcome)
{
    release_unref(outcome->release);
    g_free(outcome->job_name);
}

bool release_job_has_private_site(const GPtrArray *sites)
{
    for (guint i = 0; i < sites->len; i++) {
        if (((const Site *)sites->pdata[i])->state.privacy.is_enabled)
            return true;
    }
    return false;
}

/* Sets the delta and the unit that all `sites` guarantee, and returns their limit per release. */
static Rho combine_terms(const GPtrArray *sites, Release *release)
{
    Rho max_rho = UINT64_MAX;
    release->delta = 1;
    release->is_per_person = true;
    for (guint i = 0; i < sites->len; i++) {
        const PrivacyTerms *terms = &((const Site *)sites->pdata[i])->state.privacy;
        if (terms->is_enabled) {
            max_rho = MIN(max_rho, terms->release_rho);
            release->delta = MIN(release->delta, terms->delta);
            release->is_per_person &= terms->is_per_person;
        }
    }
    return max_rho;
}

/* Sets the cost of `release`, and checks that every site can afford it before any is charged. */
static bool choose_cost(const ReleaseRequest *request, const GPtrArray *sites, Release *release,
                        GError **error)
{
    if (!release_job_has_private_site(sites))
        return error_set(error, ERROR_BAD_REQUEST,
                         "no site of dataset \"%s\" is differentially private, so its queries are "
                         "exact and use no release",
                         request->dataset->name);
    Rho max_rho = combine_terms(sites, release);
    if (!(release->delta > 0 && release->delta < 1) || max_rho == 0)
        return error_set(error, ERROR_PROTOCOL,
                         "malformed site state from an agent: epsilon or delta is out of range");
    release->rho =
        request->epsilon > 0 ? zcdp_from_epsilon(request->epsilon, release->delta) : max_rho;
    if (release->rho > max_rho)
        return error_set(
            error, ERROR_FORBIDDEN,
            "epsilon %g exceeds the sites' limit of %g for one release; lower --epsilon",
            request->epsilon, zcdp_to_epsilon(max_rho, release->delta));
    for (guint i = 0; i < sites->len; i++) {
        const Site *site = sites->pdata[i];
        if (!site->state.privacy.is_enabled || site->state.privacy.remaining_rho >= release->rho)
            continue;
        error_set(error, ERROR_FORBIDDEN,
                  "the site's remaining privacy budget of epsilon %g does not cover a release of "
                  "epsilon %g; ask the site's operator to raise lifetime-epsilon, or pass a lower "
                  "--epsilon to `fedmine release create`",
                  zcdp_to_epsilon(site->state.privacy.remaining_rho, release->delta),
                  zcdp_to_epsilon(release->rho, release->delta));
        error_set_site(error, site->name);
        return false;
    }
    return true;
}

/* Opens a federation for each kind of site. `terms` has a Site with the state of each site. */
static bool open_federations(ReleaseJob *job, const Dataset *dataset, const GPtrArray *terms,
                             ReleaseSites *release_sites, GError **error)
{
    for (SiteKind kind = 0; kind < SITE_KIND_COUNT; kind++)
        job->sites[kind] = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    for (guint i = 0; i < terms->len; i++) {
        const SiteState *state = &((const Site *)terms->pdata[i])->state;
        SiteKind kind = !state->privacy.is_enabled ? SITES_EXACT
                        : state->is_masked         ? SITES_IN_ROSTER
                                                   : SITES_OUTSIDE_ROSTER;
        release_sites->has_persons |= state->privacy.is_per_person;
        g_ptr_array_add(job->sites[kind],
                        soap_site_new(dataset->site_clients->pdata[i],
                                      kind == SITES_EXACT ? &job->exact_spec : &job->noisy_spec));
    }
    for (SiteKind kind = 0; kind < SITE_KIND_COUNT; kind++) {
        if (job->sites[kind]->len == 0)
            continue;
        Federation *federation = job->federations[kind] =
            federation_open(job->sites[kind], job->query, job->budget, error);
        if (federation == nullptr)
            return false;
        if (kind == SITES_EXACT)
            release_sites->exact_miner = federation_get_miner(federation);
        else
            release_sites->groups[release_sites->group_count++] = federation_get_group(federation);
    }
    return true;
}

/* Checks that the open sites bin their columns alike, and copies their settings to `release`. */
static bool combine_site_states(const ReleaseJob *job, Release *release, GError **error)
{
    g_autoptr(SharedBins) bins = shared_bins_new();
    release->is_case_folded = true;
    for (SiteKind kind = 0; kind < SITE_KIND_COUNT; kind++) {
        for (guint i = 0; i < job->sites[kind]->len; i++) {
            const Site *site = job->sites[kind]->pdata[i];
            if (!shared_bins_add(bins, site->name, site->state.bins, error))
                return false;
            release->is_case_folded &= site->state.is_case_folded;
            release->floor = MAX(release->floor, site->state.floor);
        }
    }
    return true;
}

static Release *build_release(const ReleaseRequest *request, ReleaseOutcome *outcome,
                              GError **error)
{
    const Dataset *dataset = request->dataset;
    outcome->job_name = secret_generate_token();
    g_auto(ReleaseJob) job = {.budget = budget_new(request->memory_limit_bytes, 0),
                              .query = query_new(QUERY_KIND_ITEMSETS)};
    job.noisy_spec = job.exact_spec = (JobSpec){.name = outcome->job_name,
                                                .dataset = dataset->name,
                                                .user = request->user,
                                                .query = job.query,
                                                .budget = job.budget};
    job.noisy_spec.operation = RELEASE_OPERATION;
    GError *failure = nullptr;
    g_autoptr(GPtrArray) terms = policy_check_request(
        dataset, nullptr, &job.exact_spec, nullptr, policy_check_get_timeout_s(dataset), &failure);
    if (failure != nullptr) {
        g_propagate_error(error, failure);
        return nullptr;
    }
    g_autoptr(Release) release = release_new();
    release->created_us = g_get_real_time();
    release->site_names = g_new0(char *, terms->len + 1);
    for (guint i = 0; i < terms->len; i++)
        release->site_names[i] = g_strdup(((const Site *)terms->pdata[i])->name);
    ReleaseSites release_sites = {.budget = job.budget};
    if (!choose_cost(request, terms, release, error) ||
        !open_federations(&job, dataset, terms, &release_sites, error) ||
        !combine_site_states(&job, release, error) ||
        !release_builder_run(&release_sites, request->top > 0 ? request->top : RELEASE_DEFAULT_TOP,
                             release, error))
        return nullptr;
    for (SiteKind kind = 0; kind < SITE_KIND_COUNT; kind++) {
        if (job.federations[kind] != nullptr) {
            outcome->round_count += federation_get_group(job.federations[kind])->n_rounds;
            outcome->wire_bytes += federation_get_group(job.federations[kind])->wire_bytes;
        }
    }
    return g_steal_pointer(&release);
}

bool release_job_run(ReleaseStore *release_store, const ReleaseRequest *request,
                     ReleaseOutcome *outcome, GError **error)
{
    static pthread_mutex_t job_lock = PTHREAD_MUTEX_INITIALIZER;
    const char *dataset = request->dataset->name;
    MUTEX_LOCK_SCOPED(&job_lock);
    *outcome = (ReleaseOutcome){
        .release = request->reuses_existing ? release_store_find(release_store, dataset) : nullptr};
    if (outcome->release != nullptr)
        return true;
    Release *release = outcome->release = build_release(request, outcome, error);
    if (release == nullptr || !release_store_put(release_store, dataset, release, error))
        return false;
    log_write(LOG_LEVEL_INFO, (LogFields){.job = outcome->job_name, .user = request->user},
              "job %s: created release %u of %s for %s, with epsilon %g", outcome->job_name,
              release->number, dataset, request->user,
              zcdp_to_epsilon(release->rho, release->delta));
    return true;
}
