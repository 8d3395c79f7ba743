/*
 * common/protocol/site.h: the interface through which the coordinator accesses one site's data.
 * Steps and their replies are opaque bytes, so a transport is independent of the pattern type. A
 * Site serves one job: open it once, exchange steps from any number of threads, and free it, which
 * also cancels the site's remaining work for the job.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/protocol/capabilities.h"
#include "common/query/query.h"

struct Plan;
typedef struct Site Site;
typedef struct SiteCall SiteCall;

/*
 * The prefix of a note that all sites of one source report. A result shows such a note once,
 * without a site name.
 */
#define SITE_SHARED_NOTE_PREFIX "outside any site, in "

/* The terms under which a site takes part in differentially private releases. */
typedef struct {
    bool is_enabled; /* Whether the dataset is differentially private at the site. */
    bool is_per_person;
    /* The limit for one release and the unspent lifetime budget, as the Rho of zcdp.h. */
    uint64_t release_rho, remaining_rho;
    double delta;
} PrivacyTerms;

/*
 * SiteState describes the data version that a site has pinned for the job. The Site owns its
 * strings.
 */
typedef struct {
    uint64_t n_baskets;
    char *version;
    int64_t snapshot_time_us;
    GStrv notes; /* Warnings about skipped input; may be nullptr. */
    /* The bin edges of each column, as for shared_bins_add(); may be nullptr. */
    GStrv bins;
    uint32_t floor; /* The site's minimum cell size; see floor.h. */
    /*
     * The step size in bytes that fully utilizes the site's workers, or zero if the site has no
     * workers.
     */
    uint64_t slice_bytes;
    bool has_labels;
    /*
     * Whether item names are case-folded. False only if the site has items and preserves their
     * case.
     */
    bool is_case_folded;
    /* Whether the dataset is private at this site, in which case `n_baskets` is zero. */
    bool is_masked;
    PrivacyTerms privacy;
} SiteState;

typedef struct {
    /* Pins the site's data version for the job, and fills in `site->state`. */
    bool (*open)(Site *site, GError **error);
    /*
     * Sends `step` without waiting for the reply, so that one thread can run a step on all sites
     * concurrently. `step` must remain valid until the matching receive(), which follows every
     * successful send().
     */
    SiteCall *(*send)(Site *site, const uint8_t *step, size_t size, GError **error);
    /*
     * Waits for `call` and appends the site's reply to `reply`. Returns promptly once the job is
     * cancelled through its budget.
     */
    bool (*receive)(Site *site, SiteCall *call, Buffer *reply, GError **error);
    void (*free)(Site *site);
    /*
     * Optional. Runs the complete search in this process, if the data is local and the job has only
     * one site.
     */
    void (*mine_local_site)(Site *site, struct Plan *plan);
    /*
     * Optional. Returns the state that the steps of pattern type `kind` have stored for the job, if
     * the data is local. The type can then search a single site without rounds.
     */
    const void *(*get_pattern_state)(Site *site, QueryKind kind);
    /*
     * Returns an unopened site for a separate job that runs `query` on the data of the open `site`.
     * `job_suffix` distinguishes the jobs. `site` and `query` must outlive the returned site.
     */
    Site *(*duplicate)(const Site *site, const Query *query, const char *job_suffix);
} SiteClass;

struct Site {
    const SiteClass *class;
    char *name;
    bool is_remote;     /* Whether steps are sent over a network. */
    const Query *query; /* The query whose time range open() applies; may be nullptr. */
    SiteState state;
    CapabilitySet capabilities; /* The capabilities that a remote site listed in open(). */
};

static inline bool site_has_capability(const Site *site, Capability capability)
{
    return !site->is_remote || capability_set_contains(site->capabilities, capability);
}

/*
 * Calls class->free(), which releases the implementation's own fields, then frees the common fields
 * and `site` itself.
 */
void site_free(Site *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Site, site_free)

void site_state_clear(SiteState *state);
