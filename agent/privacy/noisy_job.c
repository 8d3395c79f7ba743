#include "agent/privacy/noisy_job.h"

#include <inttypes.h>
#include <openssl/rand.h>

#include "agent/privacy/contributions.h"
#include "agent/privacy/masks.h"
#include "agent/privacy/session_handshake.h"
#include "common/base/error.h"
#include "common/privacy/discrete_gaussian.h"
#include "common/privacy/item_catalog.h"
#include "common/protocol/noisy_steps.h"

typedef enum { PHASE_HANDSHAKE, PHASE_RESERVATION, PHASE_MEASUREMENT } JobPhase;

typedef struct {
    StepExecutor executor;
    AggregationGroup *group;
    Snapshot *snapshot;
    PrivacyAccount account;
    JobPhase phase;
    Digest nonce;
    /* The digest of all exclusive steps so far, from which the latest step's masks are derived. */
    Digest transcript;
    Rho unspent_rho;
    UnitTable units;
    Contributions *contributions; /* The contributions to the latest candidate list, or nullptr. */
} NoisyJob;

static bool is_in_roster(const NoisyJob *job)
{
    return job->group->n_members > 0;
}

static bool complete_handshake(NoisyJob *job, Step *step, GError **error)
{
    if (!session_handshake_verify_members(job->group, &job->nonce, &step->fields, error))
        return false;
    job->phase = PHASE_RESERVATION;
    /* An exact job replies with its masked basket count, which a release replaces with zero. */
    masks_apply(job->group, &job->transcript,
                &(CountVector){step->budget, &(uint32_t){0}, .length = 1, .capacity = 1},
                sizeof(uint32_t), step->reply);
    return true;
}

static bool reserve_rho(NoisyJob *job, Step *step, GError **error)
{
    Rho rho = byte_reader_read_varint(&step->fields);
    if (!step_check_decoded(step))
        return budget_check(step->budget, error);
    if (rho == 0 || rho > job->account.max_release_rho)
        return error_set(error, ERROR_FORBIDDEN,
                         "the requested rho of %" PRIu64 "e-12 is outside the range of 1e-12 to "
                         "%" PRIu64 "e-12 that the site's epsilon allows for one release",
                         rho, job->account.max_release_rho);
    if (!job->account.charge(job->account.context, rho, error))
        return false;
    job->unspent_rho = rho;
    job->phase = PHASE_MEASUREMENT;
    /*
     * The proxy chooses the size of the steps' allocations. If they shared a limit with the units,
     * the largest step that succeeds would reveal the exact size of the data.
     */
    g_autoptr(Budget) unit_budget =
        budget_new_child(step->budget, step->budget->memory_limit_bytes);
    return unit_table_init(&job->units, job->snapshot, job->group->catalog->items, unit_budget) ||
           budget_check(unit_budget, error);
}

/* Deducts `rho` from the job's reservation, and stores the scale of the step's noise in `scale`. */
static bool spend_rho(NoisyJob *job, Rho rho, uint32_t squared_bound, uint32_t *scale,
                      GError **error)
{
    if (rho > job->unspent_rho)
        return error_set(error, ERROR_FORBIDDEN,
                         "the step's rho of %" PRIu64 "e-12 exceeds the %" PRIu64
                         "e-12 that remain of the release's reservation",
                         rho, job->unspent_rho);
    job->unspent_rho -= rho;
    *scale = zcdp_compute_share_scale(noisy_steps_get_squared_sensitivity(squared_bound), rho,
                                      noisy_steps_count_honest_sites(job->group->n_members));
    return *scale > 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "the noise for a rho of %" PRIu64 "e-12 and a squared clipping bound of %u "
                     "exceeds the sampler's range; increase epsilon",
                     rho, squared_bound);
}

/*
 * Adds noise to the `length` `values`, and appends them to the reply as a noisy vector. `values`
 * must have capacity for the checksum. This is the only path from the baskets to a reply.
 */
static bool write_noisy_vector(NoisyJob *job, Step *step, uint64_t *values, size_t length,
                               uint32_t scale, GError **error)
{
    if (!discrete_gaussian_add_noise(values, length, scale, error))
        return false;
    values[length] = noisy_steps_compute_checksum(values, length);
    for (size_t i = 0; i <= length; i++)
        values[i] = GUINT64_TO_LE(values[i]);
    if (!masks_apply_64_bit(job->group, &job->transcript, values, length + 1, error))
        return false;
    buffer_append(step->reply, values, (length + 1) * sizeof *values);
    return true;
}

/* Executes STEP_NOISY_NORMS or STEP_NOISY_COUNTS. */
static bool measure_candidates(NoisyJob *job, Step *step, GError **error)
{
    bool is_histogram = step->code == STEP_NOISY_NORMS;
    Rho rho = byte_reader_read_varint(&step->fields);
    uint32_t bin_count_or_bound =
        byte_reader_read_bounded(&step->fields, is_histogram ? NOISY_MAX_BIN_COUNT : UINT32_MAX);
    if (bin_count_or_bound == 0)
        byte_reader_set_failed(&step->fields);
    if (job->contributions == nullptr || byte_reader_get_remaining(&step->fields) > 0) {
        contributions_free(job->contributions);
        job->contributions = contributions_read(&step->fields, &job->units, step->budget);
    }
    if (!step_check_decoded(step))
        return budget_check(step->budget, error);
    uint32_t scale = 0;
    if (!spend_rho(job, rho, is_histogram ? 1 : bin_count_or_bound, &scale, error))
        return false;
    size_t length =
        is_histogram ? bin_count_or_bound : contributions_get_length(job->contributions);
    budget_auto uint64_t *values = budget_alloc0(step->budget, length + 1, sizeof *values);
    if (values == nullptr)
        return budget_check(step->budget, error);
    if (is_histogram)
        contributions_count_norms(job->contributions, values, bin_count_or_bound);
    else
        contributions_sum_clipped(job->contributions, bin_count_or_bound, values);
    return write_noisy_vector(job, step, values, length, scale, error);
}

static bool dispatch_step(NoisyJob *job, Step *step, GError **error)
{
    const AggregationGroup *group = job->group;
    if (step->code == STEP_AGREE_KEYS && job->phase == PHASE_HANDSHAKE)
        return complete_handshake(job, step, error);
    if (step->code == STEP_RESERVE_RHO && job->phase == PHASE_RESERVATION)
        return reserve_rho(job, step, error);
    if ((step->code == STEP_NOISY_NORMS || step->code == STEP_NOISY_COUNTS) &&
        job->phase == PHASE_MEASUREMENT)
        return measure_candidates(job, step, error);
    if (step->code == STEP_HANDSHAKE && job->phase == PHASE_HANDSHAKE) {
        session_handshake_write(group, &job->nonce, step->reply);
    } else if (step->code == STEP_DESCRIBE_CATALOG) {
        buffer_put_varint(step->reply, dictionary_get_size(group->catalog->items));
        buffer_append(step->reply, &group->catalog_digest, sizeof group->catalog_digest);
    } else if (step->code == STEP_GET_ITEM_NAMES) {
        item_catalog_write_names(group->catalog, &step->fields, step->reply);
    } else {
        return error_set(error, ERROR_FORBIDDEN,
                         "%s is not allowed in this phase of a differentially private release",
                         step_get_type(step->code)->name);
    }
    return true;
}

static void unwrap_step(StepExecutor *executor, Step *step)
{
    if (step->code != STEP_MASKED || !is_in_roster((NoisyJob *)executor))
        return;
    /* Each step has a fixed width, and the transcript makes the serial number redundant. */
    byte_reader_read_varint(&step->fields);
    byte_reader_read_varint(&step->fields);
    step->code = byte_reader_read_bounded(&step->fields, UINT32_MAX);
}

static void run_step(StepExecutor *executor, Step *step)
{
    NoisyJob *job = (NoisyJob *)executor;
    /* A preceding step may have failed while this step waited for the lock. */
    if (budget_is_stopped(step->budget))
        return;
    if (step_get_type(step->code)->is_exclusive)
        digest_add(&job->transcript, step->bytes->data, step->bytes->size);
    GError *error = nullptr;
    if (!dispatch_step(job, step, &error))
        budget_stop(step->budget, error);
}

static void clear_job(StepExecutor *executor)
{
    NoisyJob *job = (NoisyJob *)executor;
    contributions_free(job->contributions);
    unit_table_clear(&job->units);
    snapshot_unref(job->snapshot);
    aggregation_group_unref(job->group);
    if (job->account.free_context != nullptr)
        job->account.free_context(job->account.context);
}

StepExecutor *noisy_job_new(AggregationGroup *group, Snapshot *snapshot, PrivacyAccount account,
                            Budget *budget)
{
    static const StepExecutorClass class = {run_step, clear_job, unwrap_step};
    NoisyJob *job = g_new(NoisyJob, 1);
    *job = (NoisyJob){STEP_EXECUTOR_INIT(&class, budget), .group = aggregation_group_ref(group),
                      .snapshot = snapshot_ref(snapshot), .account = account};
    job->phase = is_in_roster(job) ? PHASE_HANDSHAKE : PHASE_RESERVATION;
    if (RAND_bytes(job->nonce.bytes, DIGEST_BYTES) != 1)
        budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_INTERNAL,
                                        "OpenSSL cannot generate the handshake nonce"));
    /* This prefix differs from that of an exact job, so the masks of the two never cancel. */
    digest_add_text(&job->transcript, "fedmine noisy sums 1");
    return &job->executor;
}
