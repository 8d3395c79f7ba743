/* proxy/releases/release_job.h: creates a release by running a job at the sites of a dataset. */
#pragma once

#include "proxy/releases/release_store.h"
#include "proxy/sites/site_registry.h"

typedef struct {
    const Dataset *dataset;
    const char *user;
    double epsilon; /* The cost of the release, or zero for the most that every site allows. */
    uint32_t top; /* The rank around which the release is most accurate, or zero for the default. */
    /* Whether an existing release of the dataset is returned instead of being replaced. */
    bool reuses_existing;
    size_t memory_limit_bytes;
} ReleaseRequest;

/* The outcome of release_job_run(). The caller frees `release` and `job_name`. */
typedef struct {
    Release *release;
    char *job_name; /* The name of the job at the sites, or nullptr if no job was run. */
    uint64_t round_count, wire_bytes;
} ReleaseOutcome;

void release_outcome_clear(ReleaseOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReleaseOutcome, release_outcome_clear)

/*
 * Creates a release and adds it to `release_store`. Jobs run one at a time. A job cannot be
 * cancelled, because the sites never refund its cost. Thread-safe.
 */
[[nodiscard]] bool release_job_run(ReleaseStore *release_store, const ReleaseRequest *request,
                                   ReleaseOutcome *outcome, GError **error);

/* Returns whether any of `sites`, an array of Site pointers, is differentially private. */
bool release_job_has_private_site(const GPtrArray *sites);
