#include "common/mining/itemsets/level_wise.h"

#include "common/base/parallel.h"
#include "common/mining/itemsets/masked_rounds.h"
#include "common/mining/itemsets/site_count_recorder.h"
#include "common/mining/itemsets/sparse_rows.h"
#include "common/mining/itemsets/task.h"
#include "common/protocol/frontier.h"
#include "common/protocol/masked_vector.h"

enum { DEFAULT_SLICE_COST = 4 << 20, CACHED_SLICE_COST = 64 << 10, MAX_VARINT32_BYTES = 5 };

typedef struct {
    SiteGroup *group;
    Plan *plan;
    Slack slack;
    Frontier *frontier;
} SharedSearchState;

/*
 * A member of a prefix class with more than MAX_DENSE_COLUMNS columns, whose candidate columns must
 * be recounted.
 */
typedef struct {
    const PrefixClass *prefix_class;
    uint32_t position, member;
    uint32_t *columns;
    uint32_t length;
} PendingRecount;

typedef struct {
    const Plan *plan;
    Round round;
    CountVector sums;
    SparseRows sparse_rows;
    SiteCountRecorder *recorder; /* The recorder of per-site counts, or nullptr. */
    Selection selection;
    TreeWriter writer;
    TaskBatch *batch;
    uint32_t n_classes;
    Arena scratch;
    PendingRecount *recounts;
    size_t n_recounts, recounts_capacity;
    /* For each depth, the path node most recently copied into the batch, followed by its copy. */
    const PathNode **copied_path_nodes;
    size_t copied_nodes_capacity;
    uint32_t n_copied_nodes;
} SearchWorker;

static size_t get_dense_count_length(const Plan *plan, const PrefixClass *prefix_class,
                                     uint32_t first_member, uint32_t end_member)
{
    size_t n_counts = plan->kind == KIND_MAXIMAL ? end_member : 0;
    if (prefix_class_is_sparse(plan, prefix_class))
        return n_counts;
    return n_counts + prefix_class_get_rows_size(plan->has_witnesses, prefix_class->n_columns,
                                                 first_member, end_member);
}

/* Appends `task` to `step`, and returns the number of counts that it adds to the reply. */
static size_t pack_task(Buffer *step, const Task *task, const Plan *plan)
{
    const PrefixClass *prefix_class = &task->prefix_class;
    uint8_t *out = buffer_reserve(step, ((size_t)prefix_class->n_columns + 6) * MAX_VARINT32_BYTES);
    if (out == nullptr)
        return 0;
    bool is_lattice = task->action == COUNTING_LATTICE;
    out = varint_encode(out, task->parent);
    out = varint_encode(
        out,
        is_lattice
            ? TASK_LATTICE + (prefix_class->n_columns - prefix_class->first_witness) * TASK_WITNESS
            : prefix_class_needs_deep_search(prefix_class, plan_get_min_count(plan)) * TASK_DEEP);
    out = varint_encode(varint_encode(out, task->member), prefix_class->n_columns);
    for (uint32_t column = 0; column < prefix_class->n_columns; column++)
        out = varint_encode(out, prefix_class->parent_columns[column]);
    if (!is_lattice)
        out = varint_encode(varint_encode(out, prefix_class->start_member),
                            prefix_class->first_witness);
    buffer_commit(step, out);
    return is_lattice ? prefix_class_get_lattice_size(prefix_class)
                      : get_dense_count_length(plan, prefix_class, prefix_class->start_member,
                                               prefix_class->first_witness);
}

/*
 * Returns an upper bound on the counts for the root members from `first_member` to `end_member`
 * (exclusive).
 */
static uint32_t get_max_root_count(const Plan *plan, uint32_t first_member, uint32_t end_member)
{
    uint32_t max_count = plan->kind == KIND_MAXIMAL ? plan->root.count : 0;
    for (uint32_t member = first_member; member < end_member; member++)
        max_count = MAX(max_count, plan->root.counts[member]);
    return max_count;
}

static size_t pack_slice(SearchWorker *self, const Slice *slice)
{
    Buffer *step = frontier_begin_step(&self->round, STEP_EXTEND, slice);
    size_t n_counts = 0;
    uint32_t max_count = 0;
    if (slice->first_root_task < slice->end_root_task) {
        max_count = get_max_root_count(self->plan, slice->first_root_task, slice->end_root_task);
        const uint32_t fields[] = {
            0, 1, 0, TASK_RANGE, slice->first_root_task, slice->end_root_task};
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            buffer_put_varint(step, fields[i]);
        n_counts = get_dense_count_length(self->plan, &self->plan->root, slice->first_root_task,
                                          slice->end_root_task);
    }
    for (guint r = slice->runs->len; r-- > 0;) {
        const TaskRun *run = &g_array_index(slice->runs, TaskRun, r);
        buffer_put_varint(step, run->batch->number);
        buffer_put_varint(step, run->last - run->first);
        for (size_t i = run->first; i < run->last; i++) {
            const Task *task = run->batch->entries[i].task;
            n_counts += pack_task(step, task, self->plan);
            max_count = MAX(max_count, task->prefix_class.count);
        }
    }
    round_set_max_total_count(&self->round, max_count);
    return n_counts;
}

/* Copies `branch` and its ancestors into the current batch, so that older batches can be freed. */
static const PathNode *copy_branch(SearchWorker *self, const PathNode *branch)
{
    if (branch->parent == nullptr)
        return &self->plan->root.branch;
    size_t slot = 2 * (size_t)branch->depth;
    if (branch->depth < self->n_copied_nodes && self->copied_path_nodes[slot] == branch)
        return self->copied_path_nodes[slot + 1];
    const PathNode *parent = copy_branch(self, branch->parent);
    size_t item_bytes = ((size_t)branch->n_fixed + branch->n_optional_items) * sizeof(uint32_t);
    PathNode *copy = arena_alloc(&self->batch->arena, 1, sizeof *copy + item_bytes);
    if (parent == nullptr || copy == nullptr ||
        !budget_grow(self->scratch.budget, &self->copied_path_nodes, &self->copied_nodes_capacity,
                     slot + 2, sizeof(PathNode *)))
        return nullptr;
    *copy = *branch;
    copy->parent = parent;
    copy->items = memcpy(copy + 1, branch->items, item_bytes);
    tree_writer_truncate_path(&self->writer, copy->depth);
    self->copied_path_nodes[slot] = branch;
    self->copied_path_nodes[slot + 1] = copy;
    self->n_copied_nodes = branch->depth + 1;
    return copy;
}

static void select_frequent_columns(SearchWorker *self, const uint32_t *counts,
                                    const uint32_t *columns, uint32_t width)
{
    uint32_t min_count = plan_get_min_count(self->plan);
    uint32_t *restrict selected_columns = self->selection.columns;
    uint32_t *restrict selected_counts = self->selection.counts;
    uint32_t length = 0;
    for (uint32_t i = 0; i < width; i++) {
        selected_columns[length] = columns != nullptr ? columns[i] : i;
        selected_counts[length] = counts[i];
        length += counts[i] >= min_count;
    }
    self->selection.length = length;
}

static void extend_member(SearchWorker *self, const PrefixClass *prefix_class, uint32_t position,
                          uint32_t member)
{
    if (prefix_class->counts[member] < plan_get_min_count(self->plan))
        return;
    Arena *arena = &self->batch->arena;
    ArenaMark mark = arena->position;
    Task *task = arena_alloc(arena, 1, sizeof *task);
    if (task == nullptr)
        return;
    task->parent = position;
    task->member = member;
    task->action = prefix_class_derive(self->plan, prefix_class, member, &self->selection,
                                       &task->prefix_class, arena, &self->writer);
    if (task->action == COUNTING_DONE)
        arena_rewind(arena, mark);
    else
        task_batch_add(self->batch, task, task_estimate_cost(task, self->plan));
}

static void queue_class_for_recount(SearchWorker *self, const PrefixClass *prefix_class,
                                    uint32_t position, uint32_t member)
{
    uint32_t length = self->selection.length;
    uint32_t *columns = arena_alloc(&self->scratch, length, sizeof *columns);
    if (columns == nullptr ||
        !budget_grow(self->scratch.budget, &self->recounts, &self->recounts_capacity,
                     self->n_recounts + 1, sizeof(PendingRecount)))
        return;
    memcpy(columns, self->selection.columns, length * sizeof *columns);
    self->recounts[self->n_recounts++] =
        (PendingRecount){prefix_class, position, member, columns, length};
}

/* Selects the columns of `member` from the sites' sparse rows; see sparse_rows_merge(). */
static bool merge_sparse_rows(SearchWorker *self, const PrefixClass *prefix_class, uint32_t member,
                              uint32_t width)
{
    if (self->recorder != nullptr)
        site_count_recorder_mark_sparse_row(self->recorder, self->sparse_rows.readers);
    bool has_exact_counts = sparse_rows_merge(&self->sparse_rows, width,
                                              plan_get_min_count(self->plan), &self->selection);
    if (self->recorder != nullptr && has_exact_counts)
        site_count_recorder_add_sparse_row(self->recorder, prefix_class, member, &self->selection);
    return has_exact_counts;
}

/* Sets `self->sums` to the totals of the `n_counts` counts in each reply of the current round. */
static bool sum_replies(SearchWorker *self, size_t n_counts)
{
    return (self->recorder == nullptr ||
            site_count_recorder_read_vectors(self->recorder, &self->round, n_counts)) &&
           round_sum(&self->round, n_counts, &self->sums);
}

/*
 * Processes the counts of one prefix class, and returns a pointer to the counts of the next prefix
 * class.
 */
static const uint32_t *read_class_counts(SearchWorker *self, const PrefixClass *original_class,
                                         uint32_t first_member, uint32_t end_member,
                                         const uint32_t *counts)
{
    const Plan *plan = self->plan;
    const uint32_t *end =
        counts + get_dense_count_length(plan, original_class, first_member, end_member);
    uint32_t position = self->n_classes++;
    /* The prefix class is needed only for this step, but its children reference its path node. */
    PrefixClass *prefix_class = arena_alloc(&self->batch->arena, 1, sizeof *prefix_class);
    const PathNode *branch = copy_branch(self, &original_class->branch);
    if (prefix_class == nullptr || branch == nullptr)
        return end;
    *prefix_class = *original_class;
    prefix_class->branch = *branch;
    tree_writer_truncate_path(&self->writer, branch->depth);

    uint32_t first_extendable_member = first_member;
    if (plan->kind == KIND_MAXIMAL) {
        prefix_class->first_witness = end_member;
        first_extendable_member = prefix_class_prune_by_lookahead(prefix_class, end - end_member,
                                                                  plan_get_min_count(plan));
    }
    for (uint32_t member = first_member; member < end_member; member++) {
        uint32_t width =
            prefix_class_get_width(plan->has_witnesses, prefix_class->n_columns, member);
        bool has_exact_counts = true;
        if (!prefix_class_is_sparse(plan, prefix_class)) {
            select_frequent_columns(self, counts, nullptr, width);
            if (self->recorder != nullptr)
                site_count_recorder_add_row(self->recorder, prefix_class, member, &self->selection,
                                            (size_t)(counts - self->sums.counts), nullptr);
            counts += width;
        } else {
            has_exact_counts = merge_sparse_rows(self, prefix_class, member, width);
        }
        if (member >= first_extendable_member && has_exact_counts)
            extend_member(self, prefix_class, position, member);
        else if (member >= first_extendable_member)
            queue_class_for_recount(self, prefix_class, position, member);
    }
    return end;
}

static const uint32_t *read_lattice_counts(SearchWorker *self, const PrefixClass *prefix_class,
                                           const uint32_t *counts)
{
    uint32_t min_count = plan_get_min_count(self->plan);
    uint64_t mask = 0;
    for (uint32_t subset = 1U << prefix_class->first_witness; subset-- > 0;)
        mask = 2 * mask + (counts[subset] >= min_count);
    if (self->recorder != nullptr)
        site_count_recorder_add_lattice(self->recorder, prefix_class, mask,
                                        (size_t)(counts - self->sums.counts));
    prefix_class_report_lattice(self->plan, prefix_class, mask, counts, &self->writer);
    return counts + prefix_class_get_lattice_size(prefix_class);
}

static void run_recount_round(SearchWorker *self)
{
    Buffer *step = round_begin(&self->round, STEP_RECOUNT);
    size_t n_counts = 0;
    buffer_put_varint(step, self->batch->number);
    for (const PendingRecount *recount = self->recounts;
         recount < self->recounts + self->n_recounts; recount++) {
        buffer_put_varint(step, recount->position);
        buffer_put_varint(step, recount->member);
        buffer_put_varint(step, recount->length);
        for (uint32_t i = 0; i < recount->length; i++)
            buffer_put_varint(step,
                              recount->columns[i] - (i > 0 ? recount->columns[i - 1] + 1 : 0));
        n_counts += recount->length;
    }
    if (!round_run(&self->round) || !sum_replies(self, n_counts))
        return;
    const uint32_t *counts = self->sums.counts;
    for (const PendingRecount *recount = self->recounts;
         recount < self->recounts + self->n_recounts; recount++) {
        select_frequent_columns(self, counts, recount->columns, recount->length);
        if (self->recorder != nullptr)
            site_count_recorder_add_row(self->recorder, recount->prefix_class, recount->member,
                                        &self->selection, (size_t)(counts - self->sums.counts),
                                        recount->columns);
        extend_member(self, recount->prefix_class, recount->position, recount->member);
        counts += recount->length;
    }
}

static void process_slice(SearchWorker *self, const Slice *slice)
{
    size_t n_counts = pack_slice(self, slice);
    if (!round_run(&self->round))
        return;
    if (!self->plan->is_dense)
        sparse_rows_start(&self->sparse_rows, &self->round);
    if (!sum_replies(self, n_counts))
        return;
    self->batch = slice->batch;
    self->n_classes = self->n_copied_nodes = 0;
    self->n_recounts = 0;
    arena_rewind(&self->scratch, (ArenaMark){0});
    tree_writer_truncate_path(&self->writer, 0);

    const uint32_t *counts = self->sums.counts;
    if (slice->first_root_task < slice->end_root_task)
        counts = read_class_counts(self, &self->plan->root, slice->first_root_task,
                                   slice->end_root_task, counts);
    for (guint r = slice->runs->len; r-- > 0;) {
        const TaskRun *run = &g_array_index(slice->runs, TaskRun, r);
        for (size_t i = run->first; i < run->last; i++) {
            const Task *task = run->batch->entries[i].task;
            const PrefixClass *prefix_class = &task->prefix_class;
            counts = task->action == COUNTING_LATTICE
                         ? read_lattice_counts(self, prefix_class, counts)
                         : read_class_counts(self, prefix_class, prefix_class->start_member,
                                             prefix_class->first_witness, counts);
        }
    }
    sparse_rows_finish(&self->sparse_rows, &self->round);
    if (round_check_replies(&self->round) && self->n_recounts > 0)
        run_recount_round(self);
}

static void run_worker(void *context, [[maybe_unused]] size_t index, unsigned worker)
{
    SharedSearchState *shared_state = context;
    Budget *budget = shared_state->group->budget;
    size_t capacity = (size_t)shared_state->plan->root.n_columns + 1;
    budget_auto uint32_t *selection_storage =
        budget_alloc(budget, 2 * capacity, sizeof *selection_storage);
    if (selection_storage == nullptr)
        return;
    SearchWorker self = {.plan = shared_state->plan,
                         .sums = {.budget = budget},
                         .selection = {selection_storage, selection_storage + capacity},
                         .scratch = {.budget = budget}};
    SiteCountRecorder recorder = {shared_state->plan, .worker = worker};
    if (shared_state->plan->site_count_table != nullptr && !shared_state->group->is_masked)
        self.recorder = &recorder;
    round_init(&self.round, shared_state->group);
    tree_writer_init(&self.writer, &shared_state->plan->output, worker);
    sparse_rows_init(&self.sparse_rows, shared_state->group, shared_state->slack,
                     shared_state->plan->root.n_columns);
    for (Slice slice; frontier_acquire_slice(shared_state->frontier, &slice);) {
        process_slice(&self, &slice);
        if (shared_state->plan->output.sink->is_top_k)
            tree_writer_flush(&self.writer);
        frontier_release_slice(shared_state->frontier, &slice);
    }
    tree_writer_flush(&self.writer);
    tree_writer_clear(&self.writer);
    round_clear(&self.round);
    site_count_recorder_clear(&recorder);
    sparse_rows_clear(&self.sparse_rows);
    count_vector_clear(&self.sums);
    arena_clear(&self.scratch);
    budget_free(self.recounts);
    budget_free(self.copied_path_nodes);
}

static void pack_item_names(Buffer *step, const Dictionary *items, const uint32_t *ids,
                            uint32_t n_ids)
{
    buffer_put_varint(step, n_ids);
    for (uint32_t i = 0; i < n_ids; i++)
        buffer_put_string(step, dictionary_get_text(items, ids[i]));
}

/*
 * Returns a lower bound on the bytes that each site sends for the count rows of the root prefix
 * class when counts are masked.
 */
static uint64_t estimate_masked_root_bytes(const Plan *plan)
{
    const PrefixClass *root = &plan->root;
    uint64_t bytes = 0;
    for (uint32_t member = root->start_member; member < root->first_witness; member++)
        bytes += (uint64_t)prefix_class_get_width(plan->has_witnesses, root->n_columns, member) *
                 masked_vector_get_width(get_max_root_count(plan, member, member + 1));
    return bytes;
}

/*
 * Returns the cost limit of one slice. Searches with witnesses produce many small prefix classes;
 * if a step is a local call, small slices retain those classes in the CPU cache.
 */
static size_t choose_slice_cost(const SiteGroup *group, const Plan *plan)
{
    bool is_within_cache_size =
        plan->has_witnesses && plan->algorithm == ALGORITHM_AUTO && !group->sites[0]->is_remote;
    return is_within_cache_size ? (size_t)CACHED_SLICE_COST * group->n_sites : DEFAULT_SLICE_COST;
}

void level_wise_mine(SiteGroup *group, Plan *plan)
{
    if (plan->algorithm == ALGORITHM_FP_GROWTH &&
        algorithm_supports_lattices(plan->algorithm, plan->has_witnesses) &&
        !site_group_require_capability(group, CAPABILITY_FP_GROWTH_LATTICES))
        return;
    plan->is_dense = group->is_masked;
    if (plan->is_dense &&
        !masked_rounds_check_cost(group, plan->root.n_columns, estimate_masked_root_bytes(plan)))
        return;
    Slack slack = slack_compute(plan_get_min_count(plan), group->n_baskets, group->n_sites);
    g_auto(Round) round;
    round_init(&round, group);
    Buffer *step = round_begin(&round, STEP_PLAN_SEARCH);
    buffer_put_varint(step, plan->algorithm);
    buffer_put_varint(step, plan->kind);
    slack_pack(slack, step);
    pack_item_names(step, plan->items, plan->required_items, plan->n_required_items);
    pack_item_names(step, plan->items, plan->root.items, plan->root.n_columns);
    if (!round_run(&round))
        return;

    RootTasks root_tasks = {plan->root.start_member, plan->root.first_witness,
                            task_estimate_root_cost, plan};
    g_autoptr(Frontier) frontier =
        frontier_new(group, root_tasks, plan->n_threads, choose_slice_cost(group, plan));
    SharedSearchState shared_state = {group, plan, slack, frontier};
    parallel_for(plan->n_threads, plan->n_threads, run_worker, &shared_state);
}
