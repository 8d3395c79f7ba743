#include "agent/workers/replay.h"

#include <stdlib.h>

#include "agent/workers/parsed_step.h"
#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/dataset/time_range.h"
#include "common/engine/site_job.h"

#define SCRATCH_BATCH UINT32_MAX

struct Replay {
    SiteJob *job;
    Budget *budget;
    uint32_t n_baskets;
    /* Serial number of the last setup step that was executed. */
    uint32_t last_setup_serial;
    GHashTable *complete_batches; /* The set of batch numbers that are fully present in `job`. */
    /* True for Apriori, whose prefix classes consist only of their counts. */
    bool is_apriori;
    StepFetcher fetch_step;
    void *context;
};

/*
 * A batch that is missing from the job, with the positions of the patterns in that batch that later
 * steps read.
 */
typedef struct {
    GArray *positions;
    Buffer step;
    ParsedStep parsed_step;
    /* True if the current step reads this batch directly, so the proxy has not released it yet. */
    bool is_direct_source;
    bool is_complete;
} MissingBatch;

Replay *replay_new(Snapshot *bucket, const WorkerTask *task, Budget *budget, GError **error)
{
    g_autoptr(Snapshot) baskets =
        task->has_time_range
            ? snapshot_select_time_range(bucket, task->from_us, task->before_us, budget, error)
            : snapshot_ref(bucket);
    if (baskets == nullptr)
        return nullptr;
    Replay *replay = g_new(Replay, 1);
    *replay = (Replay){site_job_new(baskets, nullptr, 1, budget), budget_ref(budget),
                       baskets->n_baskets, .complete_batches = g_hash_table_new(nullptr, nullptr)};
    return replay;
}

void replay_free(Replay *replay)
{
    if (replay == nullptr)
        return;
    site_job_free(replay->job);
    g_hash_table_unref(replay->complete_batches);
    budget_unref(replay->budget);
    g_free(replay);
}

uint32_t replay_get_basket_count(const Replay *replay)
{
    return replay->n_baskets;
}

static bool is_setup_task(const WorkerTask *task)
{
    return task->n_setup_steps > 0 &&
           task->step_key == make_step_key(worker_task_get_last_setup(task), 0);
}

bool replay_can_run_task(const Replay *replay, const WorkerTask *task)
{
    return replay->last_setup_serial + is_setup_task(task) <= worker_task_get_last_setup(task);
}

/* Executes an encoded step. If `reply` is nullptr, the reply is discarded. */
static bool run_encoded_step(Replay *replay, ByteReader step, Buffer *reply, GError **error)
{
    g_auto(Buffer) discarded_reply = {.budget = replay->budget};
    return step_executor_execute(&replay->job->executor, step.cursor,
                                 byte_reader_get_remaining(&step),
                                 reply != nullptr ? reply : &discarded_reply, error);
}

static bool run_parsed_step(Replay *replay, const ParsedStep *parsed_step, Buffer *reply,
                            GError **error)
{
    g_auto(Buffer) step = {.budget = replay->budget};
    parsed_step_write(parsed_step, &step);
    return run_encoded_step(replay, byte_reader_from_bytes(step.data, step.size), reply, error);
}

/*
 * Executes the setup steps that have not run yet. A later search or label replaces an earlier one,
 * so steps that `task` omits are irrelevant.
 */
static bool run_setup_steps(Replay *replay, const WorkerTask *task, Buffer *reply, GError **error)
{
    for (uint32_t i = 0; i < task->n_setup_steps; i++) {
        uint64_t key = make_step_key(task->setup_serials[i], 0);
        g_auto(Buffer) step = {.budget = replay->budget};
        if (task->setup_serials[i] <= replay->last_setup_serial)
            continue;
        if (!replay->fetch_step(replay->context, key, &step, error) ||
            !run_encoded_step(replay, byte_reader_from_bytes(step.data, step.size),
                              key == task->step_key ? reply : nullptr, error))
            return false;
        replay->last_setup_serial = task->setup_serials[i];
        replay->is_apriori = step.data[0] == STEP_PLAN_SEARCH && step.data[1] == ALGORITHM_APRIORI;
        g_hash_table_remove_all(replay->complete_batches);
    }
    return true;
}

static void missing_batch_free(void *data)
{
    MissingBatch *missing_batch = data;
    g_array_unref(missing_batch->positions);
    parsed_step_clear(&missing_batch->parsed_step);
    buffer_clear(&missing_batch->step);
    g_free(missing_batch);
}

static int compare_batch_numbers(const void *a, const void *b, [[maybe_unused]] void *context)
{
    return (GPOINTER_TO_UINT(a) > GPOINTER_TO_UINT(b)) -
           (GPOINTER_TO_UINT(a) < GPOINTER_TO_UINT(b));
}

/*
 * Adds the absent source batches of `parsed_step` to `missing_batches`. Batch zero is the root,
 * which the search setup creates.
 */
static void collect_missing_batches(const Replay *replay, const ParsedStep *parsed_step,
                                    bool is_direct_source, GTree *missing_batches)
{
    MissingBatch *missing_batch = nullptr;
    for (size_t i = 0; i < parsed_step->n_tasks; i++) {
        const ParsedTask *task = &parsed_step->tasks[i];
        void *source = GUINT_TO_POINTER(task->source_batch);
        if (i == 0 || task->source_batch != task[-1].source_batch) {
            missing_batch = g_tree_lookup(missing_batches, source);
            if (missing_batch == nullptr && source != nullptr &&
                !g_hash_table_contains(replay->complete_batches, source)) {
                missing_batch = g_new(MissingBatch, 1);
                *missing_batch = (MissingBatch){g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                                {.budget = replay->budget},
                                                {.budget = replay->budget},
                                                is_direct_source,
                                                false};
                g_tree_insert(missing_batches, source, missing_batch);
            }
        }
        if (missing_batch != nullptr)
            g_array_append_val(missing_batch->positions, task->position);
    }
}

/*
 * Restricts the label range of the step of `missing_batch` to the sorted `requested_positions`.
 * Returns how many of those positions are labels.
 */
static guint restrict_label_range(MissingBatch *missing_batch, const GArray *requested_positions)
{
    ParsedStep *parsed_step = &missing_batch->parsed_step;
    const uint32_t *positions = (const void *)requested_positions->data;
    guint n_requested = 0;
    while (n_requested < requested_positions->len &&
           positions[n_requested] < parsed_step->last_label - parsed_step->first_label)
        n_requested++;
    uint32_t first = n_requested > 0 ? positions[0] : 0;
    uint32_t last = n_requested > 0 ? positions[n_requested - 1] + 1 : 0;
    for (uint32_t position = first; position < last; position++)
        g_array_append_val(missing_batch->positions, position);
    parsed_step->last_label = parsed_step->first_label + last;
    parsed_step->first_label += first;
    return n_requested;
}

/*
 * Retains only the tasks that open the requested patterns, and sets `positions` to the patterns
 * that they will open.
 */
static bool prune_step(const Replay *replay, MissingBatch *missing_batch)
{
    ParsedStep *parsed_step = &missing_batch->parsed_step;
    g_autoptr(GArray) requested_positions = missing_batch->positions;
    missing_batch->positions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    sort_uint32_array((uint32_t *)(void *)requested_positions->data, requested_positions->len);
    uint32_t n_created_patterns = parsed_step->last_label - parsed_step->first_label;
    guint next_index = restrict_label_range(missing_batch, requested_positions);
    size_t n_retained = 0;
    for (size_t i = 0; i < parsed_step->n_tasks; i++) {
        ParsedTask task = parsed_step->tasks[i];
        if (!task.creates_pattern)
            continue;
        uint32_t position = n_created_patterns++;
        guint previous_index = next_index;
        while (next_index < requested_positions->len &&
               g_array_index(requested_positions, uint32_t, next_index) == position)
            next_index++;
        if (next_index == previous_index)
            continue;
        /* With an empty member range, a prefix class is projected but not counted. */
        if (!replay->is_apriori)
            task.first_member = task.end_member = 0;
        parsed_step->tasks[n_retained++] = task;
        g_array_append_val(missing_batch->positions, position);
    }
    parsed_step->n_tasks = n_retained;
    parsed_step->n_released = 0;
    missing_batch->is_complete = missing_batch->positions->len == n_created_patterns;
    return next_index == requested_positions->len;
}

static bool fetch_ancestor_steps(Replay *replay, StepCode code, GTree *missing_batches,
                                 GError **error)
{
    for (GTreeNode *node = g_tree_node_last(missing_batches); node != nullptr;
         node = g_tree_node_previous(node)) {
        uint32_t batch = GPOINTER_TO_UINT(g_tree_node_key(node));
        MissingBatch *missing_batch = g_tree_node_value(node);
        if (!replay->fetch_step(replay->context, make_step_key(replay->last_setup_serial, batch),
                                &missing_batch->step, error) ||
            !parsed_step_read(
                &missing_batch->parsed_step,
                byte_reader_from_bytes(missing_batch->step.data, missing_batch->step.size), error))
            return false;
        if (missing_batch->parsed_step.batch != batch || missing_batch->parsed_step.code != code ||
            !prune_step(replay, missing_batch))
            return error_set(
                error, ERROR_PROTOCOL,
                "invalid step sequence: a step references a pattern that no earlier step opened");
        collect_missing_batches(replay, &missing_batch->parsed_step, false, missing_batches);
    }
    return true;
}

static void renumber_positions(ParsedStep *parsed_step, GTree *missing_batches)
{
    for (size_t i = 0; g_tree_nnodes(missing_batches) > 0 && i < parsed_step->n_tasks; i++) {
        ParsedTask *task = &parsed_step->tasks[i];
        const MissingBatch *missing_batch =
            g_tree_lookup(missing_batches, GUINT_TO_POINTER(task->source_batch));
        if (missing_batch == nullptr)
            continue;
        const uint32_t *positions = (const void *)missing_batch->positions->data;
        const uint32_t *match = bsearch(&task->position, positions, missing_batch->positions->len,
                                        sizeof *positions, sort_compare_uint32);
        task->position = (uint32_t)(match - positions);
    }
}

static bool replay_missing_batches(Replay *replay, GTree *missing_batches, GError **error)
{
    for (GTreeNode *node = g_tree_node_first(missing_batches); node != nullptr;
         node = g_tree_node_next(node)) {
        MissingBatch *missing_batch = g_tree_node_value(node);
        renumber_positions(&missing_batch->parsed_step, missing_batches);
        if (!run_parsed_step(replay, &missing_batch->parsed_step, nullptr, error))
            return false;
        parsed_step_clear(&missing_batch->parsed_step);
        buffer_clear(&missing_batch->step);
    }
    return true;
}

static bool release_replayed_batches(Replay *replay, StepCode code, GTree *missing_batches,
                                     GError **error)
{
    g_autoptr(GArray) released_batches = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (GTreeNode *node = g_tree_node_first(missing_batches); node != nullptr;
         node = g_tree_node_next(node)) {
        const MissingBatch *missing_batch = g_tree_node_value(node);
        uint32_t batch = GPOINTER_TO_UINT(g_tree_node_key(node));
        if (missing_batch->is_complete && missing_batch->is_direct_source)
            g_hash_table_add(replay->complete_batches, g_tree_node_key(node));
        else
            g_array_append_val(released_batches, batch);
    }
    ParsedStep release_step = {.code = code,
                               .batch = SCRATCH_BATCH,
                               .released_batches = (uint32_t *)(void *)released_batches->data,
                               .n_released = released_batches->len};
    return released_batches->len == 0 || run_parsed_step(replay, &release_step, nullptr, error);
}

static bool run_slice(Replay *replay, ByteReader step, Buffer *reply, GError **error)
{
    g_auto(ParsedStep) parsed_step = {.budget = replay->budget};
    g_autoptr(GTree) missing_batches =
        g_tree_new_full(compare_batch_numbers, nullptr, nullptr, missing_batch_free);
    if (!parsed_step_read(&parsed_step, step, error))
        return false;
    StepCode creating_step_code = step_get_type(parsed_step.code)->batch_creating_step;
    collect_missing_batches(replay, &parsed_step, true, missing_batches);
    if (!fetch_ancestor_steps(replay, creating_step_code, missing_batches, error) ||
        !replay_missing_batches(replay, missing_batches, error))
        return false;
    renumber_positions(&parsed_step, missing_batches);
    uint32_t n_released = 0;
    for (uint32_t i = 0; i < parsed_step.n_released; i++) {
        if (g_hash_table_remove(replay->complete_batches,
                                GUINT_TO_POINTER(parsed_step.released_batches[i])))
            parsed_step.released_batches[n_released++] = parsed_step.released_batches[i];
    }
    parsed_step.n_released = n_released;
    if (parsed_step.batch != 0)
        g_hash_table_add(replay->complete_batches, GUINT_TO_POINTER(parsed_step.batch));
    return run_parsed_step(replay, &parsed_step, reply, error) &&
           release_replayed_batches(replay, creating_step_code, missing_batches, error);
}

bool replay_run_task(Replay *replay, const WorkerTask *task, StepFetcher fetch_step, void *context,
                     Buffer *reply, GError **error)
{
    replay->fetch_step = fetch_step;
    replay->context = context;
    if (!run_setup_steps(replay, task, reply, error))
        return false;
    if (is_setup_task(task))
        return true;
    g_auto(Buffer) fetched_step = {.budget = replay->budget};
    ByteReader step = task->step;
    if (byte_reader_get_remaining(&step) == 0) {
        if (!fetch_step(context, task->step_key, &fetched_step, error))
            return false;
        step = byte_reader_from_bytes(fetched_step.data, fetched_step.size);
    }
    return parsed_step_is_supported(*step.cursor) ? run_slice(replay, step, reply, error)
                                                  : run_encoded_step(replay, step, reply, error);
}
