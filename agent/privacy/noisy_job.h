/*
 * agent/privacy/noisy_job.h: the site side of one differentially private release.
 *
 * The proxy chooses the candidates, the clipping bound and the cost of each step. The site clips
 * each unit to that bound and derives the noise from the bound and the cost, so no request can cost
 * more than it is charged. docs/reference/differential-privacy.md has the analysis.
 */
#pragma once

#include "agent/privacy/aggregation_group.h"
#include "common/privacy/zcdp.h"
#include "common/protocol/step_executor.h"

/* The privacy budget to which a release is charged. */
typedef struct {
    /*
     * Durably records `rho` as spent, or fails if the lifetime budget would be exceeded. A job
     * calls this function at most once, before it accesses any basket.
     */
    bool (*charge)(void *context, Rho rho, GError **error);
    void *context;
    GDestroyNotify free_context; /* Optional. Called with `context` when the job is freed. */
    Rho max_release_rho;
} PrivacyAccount;

/*
 * Creates an executor for the steps of a release of `snapshot`, whose items outside the catalog of
 * `group` are ignored. If `group` has no members, the replies are unmasked and contain the full
 * noise. The job holds references to `group` and `snapshot`, and owns `account.context`.
 */
[[nodiscard]] StepExecutor *noisy_job_new(AggregationGroup *group, Snapshot *snapshot,
                                          PrivacyAccount account, Budget *budget);
