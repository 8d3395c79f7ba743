#include "agent/workers/distributed_job.h"

#include "agent/workers/candidate_merger.h"
#include "agent/workers/dispatch.h"
#include "common/base/error.h"
#include "common/dataset/time_range.h"
#include "common/engine/site_job.h"
#include "common/query/window.h"

/*
 * Maximum size of a step that is copied inline into each task, so that workers need not fetch the
 * step.
 */
enum { MAX_INLINE_STEP_BYTES = 16 << 10 };

/*
 * The memory limit divided by this value bounds the size of a slice, because several steps run
 * concurrently and the agent stores the summed counts of each in memory.
 */
enum { SLICES_PER_BUDGET = 16 };

typedef struct {
    StepExecutor executor;
    Snapshot *dataset_snapshot, *item_counts;
    /* A local job on the item counts, which executes the steps that read no baskets. */
    SiteJob *local_job;
    _Atomic uint32_t n_serial_numbers;

    /* Only exclusive steps modify the remaining fields. */
    WorkerTask task_template; /* The fields that all tasks share. */
    StepCode setup_codes[TASK_MAX_SETUP_STEPS];
    /* True once a step has remapped the items, so that they no longer match `item_counts`. */
    bool has_remapped_items;
    DistributedPlan plan;
} DistributedJob;

static bool fail_job(const DistributedJob *job, ErrorCode code, const char *reason)
{
    return budget_stop(job->executor.budget, g_error_new_literal(FEDMINE_ERROR, code, reason));
}

static bool store_step(const DistributedJob *job, uint64_t key, const Buffer *step)
{
    GError *error = nullptr;
    return blob_store_put(pool_get_broker(job->dataset_snapshot->partitioned_snapshot->pool),
                          job->task_template.job_stream_id, key, step, nullptr, &error) ||
           budget_stop(job->executor.budget, error);
}

/*
 * Sends `step` to all buckets. `batch` is the batch that the step opens, or zero. A step that opens
 * a batch is stored for replays.
 */
static bool dispatch_step(DistributedJob *job, const Buffer *step, uint32_t batch,
                          ReplyHandler on_reply, void *context)
{
    WorkerTask task = job->task_template;
    task.step_key = batch != 0 ? make_step_key(worker_task_get_last_setup(&task), batch)
                               : make_step_key(++job->n_serial_numbers, UINT32_MAX);
    bool is_inline_step = step->size <= MAX_INLINE_STEP_BYTES;
    if (is_inline_step)
        task.step = byte_reader_from_bytes(step->data, step->size);
    return !budget_is_stopped(job->executor.budget) &&
           ((is_inline_step && batch == 0) || store_step(job, task.step_key, step)) &&
           dispatch_run_tasks(job->dataset_snapshot->partitioned_snapshot, task, on_reply, context,
                              job->executor.budget);
}

/*
 * Records `step` as a setup step. An earlier step with the same code is discarded, along with all
 * later steps, except that STEP_SET_HIERARCHY_LEVEL steps accumulate.
 */
static bool add_setup_step(DistributedJob *job, const Buffer *step)
{
    WorkerTask *task = &job->task_template;
    StepCode code = step->data[0];
    for (uint32_t i = 0; i < task->n_setup_steps && code != STEP_SET_HIERARCHY_LEVEL; i++) {
        if (job->setup_codes[i] == code)
            task->n_setup_steps = i;
    }
    if (task->n_setup_steps == TASK_MAX_SETUP_STEPS)
        return fail_job(job, ERROR_PROTOCOL,
                        "the job exceeds the limit of setup steps, because it has too many "
                        "hierarchy level changes");
    job->setup_codes[task->n_setup_steps] = code;
    task->setup_serials[task->n_setup_steps++] = ++job->n_serial_numbers;
    job->has_remapped_items |= step_get_type(code)->remaps_items;
    return store_step(job, make_step_key(worker_task_get_last_setup(task), 0), step);
}

/*
 * Records the setup step `step` and executes it immediately on all buckets, because its reply is
 * needed.
 */
static bool dispatch_setup_step(DistributedJob *job, const Buffer *step, ReplyHandler on_reply,
                                void *context)
{
    if (!add_setup_step(job, step))
        return false;
    WorkerTask task = job->task_template;
    task.step_key = make_step_key(worker_task_get_last_setup(&task), 0);
    return dispatch_run_tasks(job->dataset_snapshot->partitioned_snapshot, task, on_reply, context,
                              job->executor.budget);
}

static bool parse_step(const DistributedJob *job, const Buffer *step, ParsedStep *parsed_step)
{
    GError *error = nullptr;
    return parsed_step_read(parsed_step, byte_reader_from_bytes(step->data, step->size), &error) ||
           budget_stop(job->executor.budget, error);
}

/*
 * Sends `step` to all buckets, accumulates their replies with `add_reply`, and writes the site's
 * reply with `write_sums`.
 */
static void reduce_replies(DistributedJob *job, const Step *step, ReplyHandler add_reply,
                           void (*write_sums)(ReplySums *, Buffer *))
{
    const StepType *type = step_get_type(step->code);
    g_auto(ParsedStep) parsed_step = {.budget = job->executor.budget};
    if (type->batch_creating_step == step->code && !parse_step(job, step->bytes, &parsed_step))
        return;
    g_auto(ReplySums) sums = reducers_init(job->executor.budget);
    sums.counts.encoding = step->count_encoding;
    if (type->is_exclusive ? dispatch_setup_step(job, step->bytes, add_reply, &sums)
                           : dispatch_step(job, step->bytes, parsed_step.batch, add_reply, &sums))
        write_sums(&sums, step->reply);
}

static uint32_t skip_names(ByteReader *step)
{
    uint32_t length = byte_reader_read_length(step);
    for (uint32_t i = 0; i < length; i++)
        byte_reader_read_string(step);
    return length;
}

/*
 * Returns whether the step can be computed from the stored item counts: its list of required item
 * names, at the start of `fields`, is empty, and no step has remapped the items.
 */
static bool can_use_item_counts(const DistributedJob *job, ByteReader fields)
{
    return skip_names(&fields) == 0 && !job->has_remapped_items;
}

/*
 * Executes STEP_SELECT_CANDIDATE_ITEMS on the buckets with zero slack, which avoids a recount and
 * is cheap because their item lists are short.
 */
static void report_candidate_items(DistributedJob *job, Step *step)
{
    ByteReader *in = &step->fields;
    skip_names(in);
    g_auto(Buffer) zero_slack_step = {.budget = job->executor.budget};
    buffer_append(&zero_slack_step, step->bytes->data, (size_t)(in->cursor - step->bytes->data));
    slack_pack((Slack){0}, &zero_slack_step);
    uint32_t local_slack = slack_get_site_allocation(slack_unpack(in), job->item_counts->n_baskets);
    g_auto(ReplySums) sums = reducers_init(job->executor.budget);
    if (step_check_decoded(step) &&
        dispatch_step(job, &zero_slack_step, 0, reducers_add_items, &sums))
        reducers_put_items(&sums, local_slack, step->reply);
}

static void start_search(DistributedJob *job, Step *step)
{
    ByteReader *in = &step->fields;
    byte_reader_read_varint(in);
    uint64_t kind = byte_reader_read_varint(in);
    g_auto(Buffer) bucket_step = {.budget = job->executor.budget};
    buffer_append(&bucket_step, step->bytes->data, (size_t)(in->cursor - step->bytes->data));
    DistributedPlan *plan = &job->plan;
    plan->has_witnesses = kind == KIND_CLOSED || kind == KIND_MAXIMAL;
    plan->local_slack = slack_get_site_allocation(slack_unpack(in), job->item_counts->n_baskets);
    plan->slack = slack_compute(plan->local_slack + 1, job->item_counts->n_baskets,
                                job->dataset_snapshot->partitioned_snapshot->n_buckets);
    slack_pack(plan->slack, &bucket_step);
    buffer_append(&bucket_step, in->cursor, byte_reader_get_remaining(in));
    skip_names(in);
    plan->n_columns = skip_names(in);
    if (step_check_decoded(step))
        add_setup_step(job, &bucket_step);
}

static void execute_extend(DistributedJob *job, const Buffer *step, CountEncoding encoding,
                           Buffer *reply)
{
    g_auto(ParsedStep) parsed_step = {.budget = job->executor.budget};
    g_autoptr(CandidateMerger) merger =
        parse_step(job, step, &parsed_step)
            ? candidate_merger_new(&job->plan, &parsed_step, job->executor.budget)
            : nullptr;
    if (merger == nullptr ||
        !dispatch_step(job, step, parsed_step.batch, candidate_merger_add_reply, merger))
        return;
    g_auto(Buffer) recount = {.budget = job->executor.budget};
    g_auto(ReplySums) recount_sums = reducers_init(job->executor.budget);
    candidate_merger_plan_recount(merger, &recount);
    if (recount.size == 0 || dispatch_step(job, &recount, 0, reducers_add_counts, &recount_sums))
        candidate_merger_write_reply(merger, &recount_sums.counts, encoding, reply);
}

/* Forwards `step` unchanged to the workers, which validate its fields. */
static void forward_step(DistributedJob *job, Step *step, StepReduction reduction)
{
    step->fields.cursor = step->fields.end;
    if (reduction == REDUCE_NO_REPLY)
        add_setup_step(job, step->bytes);
    else if (reduction == REDUCE_CANDIDATES)
        execute_extend(job, step->bytes, step->count_encoding, step->reply);
    else if (reduction == REDUCE_DESCRIPTION)
        reduce_replies(job, step, reducers_add_description, reducers_put_description);
    else if (reduction == REDUCE_GRAPH_PROPERTIES)
        reduce_replies(job, step, reducers_add_graph_properties, reducers_put_graph_properties);
    else if (reduction == REDUCE_LABEL_PARENTS)
        reduce_replies(job, step, reducers_add_parents, reducers_put_parents);
    else
        reduce_replies(job, step, reducers_add_counts, reducers_put_counts);
}

static void run_step(StepExecutor *executor, Step *step)
{
    DistributedJob *job = (DistributedJob *)executor;
    /* Workers identify a step by its first byte, so a multi-byte code is unsupported. */
    StepReduction reduction = step_get_type(step->bytes->data[0])->reduction;
    if (step->code == STEP_HISTORY)
        fail_job(job, ERROR_BAD_REQUEST,
                 "the dataset is distributed over workers, which store no history; history queries "
                 "require a stream");
    else if (reduction == REDUCE_VALUE_SUMS)
        fail_job(job, ERROR_BAD_REQUEST,
                 "the dataset is distributed over workers, which store no values; to query values, "
                 "serve the source as a dataset without workers");
    else if (reduction == REDUCE_UNSUPPORTED)
        fail_job(job, ERROR_PROTOCOL,
                 "a dataset that is distributed over workers does not support this step");
    else if (reduction == REDUCE_LOCAL ||
             ((reduction == REDUCE_ITEM_COUNTS || reduction == REDUCE_CANDIDATE_ITEMS) &&
              can_use_item_counts(job, step->fields)))
        site_job_run_step(job->local_job, step);
    else if (reduction == REDUCE_CANDIDATE_ITEMS)
        report_candidate_items(job, step);
    else if (reduction == REDUCE_PLAN)
        start_search(job, step);
    else
        forward_step(job, step, reduction);
}

static Snapshot *count_items_in_time_range(DistributedJob *job, const Query *query, GError **error)
{
    job->task_template.has_time_range = true;
    job->task_template.from_us = query->from.is_set ? query->from.unix_us : INT64_MIN;
    job->task_template.before_us = query->before.is_set ? query->before.unix_us : SEGMENT_NO_TIME;
    g_auto(Buffer) step = {.budget = job->executor.budget};
    g_auto(ReplySums) sums = reducers_init(job->executor.budget);
    buffer_put_varint(&step, STEP_DESCRIBE);
    dispatch_step(job, &step, 0, reducers_add_description, &sums);
    if (!budget_check(job->executor.budget, error))
        return nullptr;
    Snapshot *item_counts = snapshot_from_item_counts(
        g_steal_pointer(&sums.names), g_steal_pointer(&sums.named_counts.counts),
        (uint32_t)sums.n_baskets, job->dataset_snapshot, job->executor.budget, error);
    if (item_counts != nullptr)
        snapshot_warn_missing_times(
            item_counts, job->dataset_snapshot->partitioned_snapshot->n_without_timestamp);
    return item_counts;
}

static void clear_job(StepExecutor *executor)
{
    DistributedJob *job = (DistributedJob *)executor;
    pool_drop_blob_stream(job->dataset_snapshot->partitioned_snapshot->pool,
                          job->task_template.job_stream_id);
    site_job_free(job->local_job);
    snapshot_unref(job->item_counts);
    snapshot_unref(job->dataset_snapshot);
}

StepExecutor *distributed_job_new(Snapshot **snapshot, const Query *query, Budget *budget,
                                  GError **error)
{
    static const StepExecutorClass class = {.run = run_step, .clear = clear_job};
    const PartitionedSnapshot *partitions = (*snapshot)->partitioned_snapshot;
    DistributedJob *job = g_new(DistributedJob, 1);
    *job = (DistributedJob){
        STEP_EXECUTOR_INIT(&class, budget), snapshot_ref(*snapshot),
        .task_template = {.dataset_stream_id = partitions->stream_id,
                          .job_stream_id = pool_add_blob_stream(partitions->pool, budget, error)}};
    g_autoptr(StepExecutor) executor = &job->executor;
    if (job->task_template.job_stream_id == 0)
        return nullptr;
    job->item_counts = (query->from.is_set || query->before.is_set) && !window_is_set(query)
                           ? count_items_in_time_range(job, query, error)
                           : snapshot_select_for_query(job->dataset_snapshot, query, budget, error);
    if (job->item_counts == nullptr)
        return nullptr;
    job->local_job = site_job_new(job->item_counts, nullptr, 1, budget);
    uint64_t task_bytes = MIN(pool_get_settings(partitions->pool)->task_bytes, UINT32_MAX);
    executor->slice_bytes =
        MIN(task_bytes * partitions->n_buckets, budget->memory_limit_bytes / SLICES_PER_BUDGET + 1);
    snapshot_unref(*snapshot);
    *snapshot = snapshot_ref(job->item_counts);
    return g_steal_pointer(&executor);
}
