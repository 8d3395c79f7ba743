#include "agent/privacy/masked_job.h"

#include <openssl/rand.h>
#include <pthread.h>

#include "agent/privacy/allowlist.h"
#include "agent/privacy/masks.h"
#include "agent/privacy/session_handshake.h"
#include "common/base/decimal.h"
#include "common/base/error.h"
#include "common/engine/site_job.h"
#include "common/privacy/item_catalog.h"
#include "common/protocol/masked_vector.h"
#include "common/protocol/sum_vector.h"
#include "common/query/query_line.h"

typedef struct {
    StepExecutor executor;
    AggregationGroup *group;
    SiteJob *basket_job;
    /* A job on the catalog, which receives the same hierarchy level changes as `basket_job`. */
    SiteJob *catalog_job;
    Digest nonce;
    _Atomic uint64_t sent_bytes;
    pthread_mutex_t serial_numbers_lock;
    Dictionary *used_serial_numbers;
    Digest transcript; /* Running digest of the query and of the exclusive steps. */
    bool is_handshake_done;
} MaskedJob;

/* State of the step that is being executed. */
typedef struct {
    MaskedJob *job;
    Step *step;
    Digest mask_context;
} StepContext;

/*
 * Returns whether the step may reply with `size` masked bytes. If the job's limit is exceeded,
 * records the error in the job's budget, which cancels the job.
 */
static bool reserve_masked_bytes(const StepContext *step_context, size_t size)
{
    MaskedJob *job = step_context->job;
    if (!byte_reader_is_complete(&step_context->step->fields) ||
        budget_is_stopped(job->executor.budget))
        return false;
    if (atomic_fetch_add(&job->sent_bytes, size) + size <= job->group->max_masked_bytes)
        return true;
    g_autofree char *limit_text =
        g_format_size_full(job->group->max_masked_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return budget_stop(
        job->executor.budget,
        g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                    "the job's dense masked counts exceed the limit of %s (max-masked); "
                    "raise the threshold or set --max-size",
                    limit_text));
}

/*
 * Appends `counts`, masked, to the reply. This function and write_masked_sums() are the only paths
 * by which data from the site's baskets enters a reply.
 */
static void write_masked_reply(void *context, const Digest *mask_context, const CountVector *counts)
{
    const StepContext *step_context = context;
    Step *step = step_context->step;
    if (reserve_masked_bytes(step_context,
                             masked_vector_get_size(counts->length, step->masked_width)))
        masks_apply(step_context->job->group, mask_context, counts, step->masked_width,
                    step->reply);
}

/* Appends the sum vector in `packed_sums`, masked, to the reply. */
static void write_masked_sums(const StepContext *step_context, ByteReader packed_sums)
{
    Step *step = step_context->step;
    size_t word_count = 0;
    budget_auto uint64_t *words = sum_vector_to_words(&packed_sums, &word_count, step->budget);
    GError *error = nullptr;
    if (words == nullptr || !reserve_masked_bytes(step_context, word_count * sizeof *words))
        return;
    if (masks_apply_64_bit(step_context->job->group, &step_context->mask_context, words, word_count,
                           &error))
        buffer_append(step->reply, words, word_count * sizeof *words);
    else
        budget_stop(step->budget, error);
}

static bool complete_handshake(StepContext *step_context, GError **error)
{
    MaskedJob *job = step_context->job;
    if (!session_handshake_verify_members(job->group, &job->nonce, &step_context->step->fields,
                                          error))
        return false;
    uint32_t n_baskets = job->basket_job->data.snapshot->n_baskets;
    uint32_t max_baskets = UINT32_MAX / job->group->n_members;
    if (n_baskets > max_baskets)
        return error_set(
            error, ERROR_BAD_DATA,
            "a masked total of %u sites could overflow if one site has over %u baskets",
            job->group->n_members, max_baskets);
    job->is_handshake_done = true;
    write_masked_reply(
        step_context, &step_context->mask_context,
        &(CountVector){job->executor.budget, &n_baskets, .length = 1, .capacity = 1});
    return true;
}

static void count_catalog_items(StepContext *step_context)
{
    MaskedJob *job = step_context->job;
    const Dictionary *catalog_items = job->catalog_job->data.snapshot->items;
    const Dictionary *data_items = job->basket_job->data.snapshot->items;
    uint32_t n_catalog_items = dictionary_get_size(catalog_items);
    uint32_t n_baskets = 0;
    budget_auto uint32_t *counts =
        itemset_steps_count_items(&job->basket_job->data, &step_context->step->fields, &n_baskets);
    g_auto(CountVector) dense_counts = {.budget = job->executor.budget};
    if (counts == nullptr || !count_vector_reset(&dense_counts, (size_t)n_catalog_items + 1))
        return;
    for (uint32_t index = 0; index < n_catalog_items; index++) {
        uint32_t item = dictionary_find(data_items, dictionary_get_text(catalog_items, index),
                                        dictionary_get_length(catalog_items, index));
        dense_counts.counts[index] = item != DICTIONARY_NONE ? counts[item] : 0;
    }
    dense_counts.counts[n_catalog_items] = n_baskets;
    write_masked_reply(step_context, &step_context->mask_context, &dense_counts);
}

/*
 * Executes the step on `site_job`, whose unmasked reply is never sent. If `returns_counts` is true,
 * that reply is a count vector, which is masked and sent, as is the sum vector of a value step.
 */
static void delegate_step(StepContext *step_context, SiteJob *site_job, bool returns_counts)
{
    Step *step = step_context->step;
    g_auto(Buffer) unmasked_reply = {.budget = step->budget};
    Step unmasked_step = *step;
    unmasked_step.reply = &unmasked_reply;
    site_job_run_step(site_job, &unmasked_step);
    step->fields = unmasked_step.fields;
    g_auto(CountVector) counts = {.budget = step->budget};
    ByteReader packed = byte_reader_from_bytes(unmasked_reply.data, unmasked_reply.size);
    ByteReader length_reader = packed;
    if (!step_check_decoded(step))
        return;
    if (step_get_type(step->code)->reduction == REDUCE_VALUE_SUMS) {
        write_masked_sums(step_context, packed);
    } else if (returns_counts &&
               count_vector_reset(&counts, byte_reader_read_varint(&length_reader))) {
        count_vector_add(&counts, &packed, UINT32_MAX);
        write_masked_reply(step_context, &step_context->mask_context, &counts);
    }
}

/*
 * Applies the hierarchy level to `catalog_job` before `basket_job`, so that the rejection of a
 * hierarchy reveals nothing about the data.
 */
static void change_hierarchy_level(StepContext *step_context)
{
    Step *step = step_context->step;
    ByteReader fields = step->fields;
    delegate_step(step_context, step_context->job->catalog_job, false);
    step->fields = fields;
    if (!budget_is_stopped(step->budget))
        delegate_step(step_context, step_context->job->basket_job, false);
}

/*
 * Checks that the site count in `fields`, those of STEP_SELECT_VALUE_ITEMS, equals `member_count`.
 * The site count determines the overflow limit, so by varying it a proxy could locate the sum of
 * one site's amounts with a binary search.
 */
static bool check_value_site_count(ByteReader fields, uint32_t member_count, GError **error)
{
    byte_reader_read_bounded(&fields, DECIMAL_MAX_SCALE);
    return byte_reader_read_varint(&fields) == member_count ||
           error_set(error, ERROR_FORBIDDEN,
                     "a value step on a private dataset must specify the roster's site count of %u",
                     member_count);
}

static bool dispatch_step(StepContext *step_context, GError **error)
{
    MaskedJob *job = step_context->job;
    StepCode code = step_context->step->code;
    const StepType *type = step_get_type(code);
    SiteSearch *search = job->basket_job->itemset_search;
    if (job->is_handshake_done == (code == STEP_HANDSHAKE || code == STEP_AGREE_KEYS))
        return error_set(
            error, ERROR_FORBIDDEN,
            "a job on a private dataset must start with exactly one handshake among all sites");
    if (code == STEP_AGREE_KEYS)
        return complete_handshake(step_context, error);
    if (code == STEP_SELECT_VALUE_ITEMS &&
        !check_value_site_count(step_context->step->fields, job->group->n_members, error))
        return false;
    if (code == STEP_SET_HIERARCHY_LEVEL)
        change_hierarchy_level(step_context);
    else if (code == STEP_PLAN_SEARCH || code == STEP_COUNT_ITEMSETS ||
             type->handler == HANDLER_PATTERN_TYPE)
        delegate_step(step_context, job->basket_job, type->reduction == REDUCE_COUNTS);
    else if (code == STEP_HANDSHAKE)
        session_handshake_write(job->group, &job->nonce, step_context->step->reply);
    else if (code == STEP_COUNT_CATALOG)
        count_catalog_items(step_context);
    else if (code == STEP_GET_ITEM_NAMES)
        item_catalog_write_names(job->catalog_job->data.snapshot, &step_context->step->fields,
                                 step_context->step->reply);
    else if (code == STEP_EXTEND && search != nullptr)
        site_search_extend_dense(search, &step_context->step->fields, step_context->mask_context,
                                 write_masked_reply, step_context);
    else
        byte_reader_set_failed(&step_context->step->fields);
    return true;
}

static bool reserve_serial_number(MaskedJob *job, uint64_t serial, GError **error)
{
    pthread_mutex_lock(&job->serial_numbers_lock);
    uint32_t n_used = dictionary_get_size(job->used_serial_numbers);
    bool is_new =
        dictionary_add(job->used_serial_numbers, (const char *)&serial, sizeof serial) == n_used;
    pthread_mutex_unlock(&job->serial_numbers_lock);
    return budget_check(job->executor.budget, error) &&
           (is_new || error_set(error, ERROR_FORBIDDEN,
                                "duplicate step on a private dataset: a mask must not be reused"));
}

static void unwrap_step(StepExecutor *executor, Step *step)
{
    bool is_masked = step->code == STEP_MASKED;
    uint64_t serial = 0;
    if (is_masked) {
        step->masked_width = byte_reader_read_bounded(&step->fields, sizeof(uint32_t));
        if (step->masked_width == 0 || step->masked_width == 3)
            byte_reader_set_failed(&step->fields);
        serial = byte_reader_read_varint(&step->fields);
        StepCode inner_code = byte_reader_read_bounded(&step->fields, UINT32_MAX);
        if (step->fields.has_failed)
            return;
        step->code = inner_code;
    }
    GError *error = nullptr;
    if (!allowlist_check_step(step->code, is_masked, &error) ||
        !reserve_serial_number((MaskedJob *)executor, serial, &error))
        budget_stop(step->budget, error);
}

static void run_step(StepExecutor *executor, Step *step)
{
    MaskedJob *job = (MaskedJob *)executor;
    StepContext step_context = {job, step, job->transcript};
    digest_add(&step_context.mask_context, step->bytes->data, step->bytes->size);
    if (step_get_type(step->code)->is_exclusive)
        job->transcript = step_context.mask_context;
    GError *error = nullptr;
    if (!dispatch_step(&step_context, &error))
        budget_stop(step->budget, error);
}

static void clear_job(StepExecutor *executor)
{
    MaskedJob *job = (MaskedJob *)executor;
    site_job_free(job->basket_job);
    site_job_free(job->catalog_job);
    dictionary_free(job->used_serial_numbers);
    aggregation_group_unref(job->group);
}

StepExecutor *masked_job_new(AggregationGroup *group, const Query *query, Snapshot *snapshot,
                             unsigned thread_count, Budget *budget, GError **error)
{
    static const StepExecutorClass class = {run_step, clear_job, unwrap_step};
    Digest nonce;
    if (!allowlist_check_query(query, error))
        return nullptr;
    if (RAND_bytes(nonce.bytes, DIGEST_BYTES) != 1) {
        error_set(error, ERROR_INTERNAL, "OpenSSL cannot generate random bytes");
        return nullptr;
    }
    MaskedJob *job = g_new(MaskedJob, 1);
    *job = (MaskedJob){STEP_EXECUTOR_INIT(&class, budget),
                       .group = aggregation_group_ref(group),

                       .basket_job = site_job_new(snapshot, nullptr, thread_count, budget),
                       .catalog_job = site_job_new(group->catalog, nullptr, 1, budget),
                       .nonce = nonce,
                       .serial_numbers_lock = PTHREAD_MUTEX_INITIALIZER,
                       .used_serial_numbers = dictionary_new(budget)};
    /* The member list, the catalog and the nonces are added by STEP_AGREE_KEYS. */
    g_autofree char *line = query_to_line(query);
    digest_add_text(&job->transcript, "fedmine masked sums 1");
    digest_add_text(&job->transcript, line);
    return &job->executor;
}
