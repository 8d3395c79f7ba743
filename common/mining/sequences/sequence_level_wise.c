/*
 * A level holds frequent patterns of one size, in the preorder of the search tree. It is processed
 * in batches, and each batch in concurrent slices of one round each. The descendants of a batch are
 * searched before the next batch, so memory is proportional to the depth of the search. A step
 * spells out the paths to its patterns, so the sites retain nothing between steps.
 */
#include "common/mining/sequences/sequence_level_wise.h"

#include "common/base/arena.h"
#include "common/base/parallel.h"
#include "common/mining/sequences/size_probe.h"

/* The cost of a pattern is PATTERN_COST, plus its candidates, plus a fraction of its count. */
enum { PATTERN_COST = 16, COUNT_PER_COST_UNIT = 8 };
enum { MIN_LOCAL_SLICE_COST = 8 << 10, MIN_REMOTE_SLICE_COST = 128 << 10 };
enum { MAX_SLICE_COST = 1 << 20, SLICES_PER_WORKER = 4 };

/*
 * From this pattern size, the first batch of each size is small. A search with exponentially many
 * long patterns then reaches SEQUENCE_MAX_PATTERN_SIZE quickly.
 */
enum { MIN_PROBE_SIZE = 12, PROBE_COST = 2 << 10 };

typedef struct PatternNode {
    const struct PatternNode *parent; /* The root, which is the empty pattern, has no parent. */
    /* The candidates while the pattern is being counted, and then its frequent extensions. */
    ExtensionBlock *blocks;
    uint32_t block_count, child_count;
    Extension extension;
    uint32_t count;
} PatternNode;

typedef struct {
    Round round;
    CountVector totals;
    ExtensionBlock *candidates; /* Scratch memory for sequence_plan_list_candidates(). */
    const PatternNode *path_nodes[PATH_CAPACITY];
    PatternPath path;
} RoundWorker;

typedef struct {
    PatternNode *nodes;
    size_t node_count;
    Arena arena;     /* The memory of the nodes' blocks. */
    Buffer children; /* An array of PatternNode. */
} NodeSlice;

typedef struct {
    SequencePlan *plan;
    RoundWorker *workers;
    uint32_t top_count;
    uint32_t max_visited_size;
    uint64_t min_slice_cost;
} LevelWiseSearch;

/* Consecutive slices of the patterns of `size` items. */
typedef struct {
    LevelWiseSearch *search;
    uint32_t size;
    NodeSlice *slices;
    size_t slice_count, slice_capacity;
} SliceBatch;

static inline ExtensionSet get_extensions(const PatternNode *node)
{
    return (ExtensionSet){node->blocks, node->block_count};
}

/* Sets the worker's path to `node`, and returns the length of the prefix that is unchanged. */
static inline uint32_t move_path(RoundWorker *worker, const PatternNode *node, uint32_t size)
{
    for (; size > 0 && worker->path_nodes[size - 1] != node; node = node->parent) {
        worker->path_nodes[--size] = node;
        worker->path.extensions[size] = node->extension;
    }
    return size;
}

/* Writes the extensions of `path` from index `start` to `size`, and returns the end of `out`. */
static inline uint8_t *encode_path(const Extension *path, uint32_t start, uint32_t size,
                                   uint8_t *out)
{
    out = varint_encode(varint_encode(out, start), size - start);
    for (uint32_t i = start; i < size; i++)
        out = varint_encode(out, 2 * extension_get_column(path[i]) + extension_get_kind(path[i]));
    return out;
}

/* Appends the extensions of `path` from index `start` to `size`, and the candidates of `node`. */
static void pack_pattern(const Extension *path, uint32_t start, uint32_t size,
                         const PatternNode *node, Buffer *step)
{
    uint8_t *out =
        buffer_reserve(step, (3 + size - start + 2 * (size_t)node->block_count) * VARINT_MAX_BYTES);
    if (out == nullptr)
        return;
    out = encode_path(path, start, size, out);
    out = varint_encode(out, node->block_count);
    for (uint32_t b = 0; b < node->block_count; b++) {
        uint32_t key = node->blocks[b].key;
        out = varint_encode(out, block_key_get_index(key) * EXTENSION_KIND_COUNT +
                                     block_key_get_kind(key));
        uint32_t mask = GUINT32_TO_LE(node->blocks[b].mask);
        out = mempcpy(out, &mask, sizeof mask);
    }
    buffer_commit(step, out);
}

/* Chooses the candidates of `slice` and starts their step. Returns the number of candidates. */
static size_t build_step(const SliceBatch *batch, NodeSlice *slice, RoundWorker *worker)
{
    const SequencePlan *plan = batch->search->plan;
    Buffer *step = round_begin(&worker->round, STEP_EXTEND_SEQUENCES);
    size_t candidate_count = 0;
    uint32_t max_count = 0;
    uint32_t shared_size = 0;
    for (PatternNode *node = slice->nodes; node < slice->nodes + slice->node_count; node++) {
        if (node->count < plan->min_count)
            continue;
        uint32_t unchanged_size = move_path(worker, node, batch->size);
        shared_size = MIN(shared_size, unchanged_size);
        uint32_t block_count =
            sequence_plan_list_candidates(plan, worker->path.extensions, batch->size,
                                          get_extensions(node->parent), worker->candidates);
        if (block_count == 0)
            continue;
        node->blocks = arena_alloc(&slice->arena, block_count, sizeof *node->blocks);
        if (node->blocks == nullptr)
            return 0;
        node->block_count = block_count;
        for (uint32_t b = 0; b < block_count; b++) {
            node->blocks[b] = worker->candidates[b];
            candidate_count += __builtin_popcount(node->blocks[b].mask);
        }
        pack_pattern(worker->path.extensions, shared_size, batch->size, node, step);
        shared_size = batch->size;
        max_count = MAX(max_count, node->count);
    }
    round_set_max_total_count(&worker->round, max_count);
    return candidate_count;
}

/* What the counts of a pattern's candidates imply for the pattern. */
typedef struct {
    bool has_witness, has_child_with_equal_count;
} CountSummary;

/*
 * Reduces the candidates of `node` to its frequent extensions, and writes a node for each to
 * `children`. Reads and advances `*totals`.
 */
static CountSummary read_counts(PatternNode *node, uint32_t min_count, const uint32_t **totals,
                                PatternNode *children)
{
    CountSummary summary = {};
    const uint32_t *counts = *totals;
    uint32_t frequent_block_count = 0;
    uint32_t child_count = 0;
    for (uint32_t b = 0; b < node->block_count; b++) {
        ExtensionBlock block = node->blocks[b];
        bool is_witness = block_key_get_kind(block.key) >= WITNESS_INSERTED_EVENT;
        uint32_t frequent_mask = 0;
        for (uint32_t bits = block.mask; bits != 0; bits &= bits - 1) {
            uint32_t count = *counts++;
            if (is_witness) {
                summary.has_witness |= count == node->count;
            } else if (count >= min_count) {
                summary.has_child_with_equal_count |= count == node->count;
                frequent_mask |= bits & -bits;
                children[child_count++] = (PatternNode){
                    node, .extension = block.key * COLUMNS_PER_BLOCK + __builtin_ctz(bits), count};
            }
        }
        node->blocks[frequent_block_count] = (ExtensionBlock){block.key, frequent_mask};
        frequent_block_count += frequent_mask != 0;
    }
    node->block_count = frequent_block_count;
    node->child_count = child_count;
    *totals = counts;
    return summary;
}

/*
 * Adds the children of `node` to `slice`. A search for all patterns reports the children; any other
 * search reports `node`, unless its counts show that it has a super-pattern.
 */
static bool expand_node(const SliceBatch *batch, NodeSlice *slice, unsigned worker_index,
                        PatternNode *node, const uint32_t **totals)
{
    SequencePlan *plan = batch->search->plan;
    RoundWorker *worker = &batch->search->workers[worker_index];
    PatternNode *children = (void *)buffer_reserve(
        &slice->children, (size_t)node->block_count * COLUMNS_PER_BLOCK * sizeof *children);
    if (children == nullptr)
        return false;
    CountSummary summary = read_counts(node, plan->min_count, totals, children);
    if (batch->size == 1)
        plan->pair_sets[node->extension] = get_extensions(node);
    if (summary.has_witness || (plan->kind == KIND_ALL && node->child_count == 0))
        return true;
    if (node->child_count > 0 && batch->size == SEQUENCE_MAX_PATTERN_SIZE)
        return sequence_plan_reject_size(plan);
    buffer_commit(&slice->children, (uint8_t *)(children + node->child_count));
    move_path(worker, node, batch->size);
    if (plan->kind != KIND_ALL)
        return (plan->kind == KIND_CLOSED ? summary.has_child_with_equal_count
                                          : node->child_count > 0) ||
               sequence_plan_report_pattern(plan, worker_index, &worker->path, batch->size,
                                            node->count);
    for (const PatternNode *child = children; child < children + node->child_count; child++) {
        worker->path.extensions[batch->size] = child->extension;
        if (!sequence_plan_report_pattern(plan, worker_index, &worker->path, batch->size + 1,
                                          child->count))
            return false;
    }
    return true;
}

static void run_slice(void *context, size_t index, unsigned worker_index)
{
    const SliceBatch *batch = context;
    SequencePlan *plan = batch->search->plan;
    RoundWorker *worker = &batch->search->workers[worker_index];
    NodeSlice *slice = &batch->slices[index];
    if (budget_is_stopped(plan->budget))
        return;
    memset((void *)worker->path_nodes, 0, batch->size * sizeof(PatternNode *));
    size_t candidate_count = build_step(batch, slice, worker);
    if (budget_is_stopped(plan->budget) ||
        (candidate_count > 0 && !(round_run(&worker->round) &&
                                  round_sum(&worker->round, candidate_count, &worker->totals))))
        return;
    const uint32_t *totals = worker->totals.counts;
    for (size_t i = 0; i < slice->node_count; i++) {
        if (!expand_node(batch, slice, worker_index, &slice->nodes[i], &totals))
            return;
    }
    sequence_plan_add_visited_count(plan, slice->node_count);
}

static inline uint64_t estimate_cost(const SequencePlan *plan, const PatternNode *node)
{
    uint64_t candidate_count = node->parent->child_count;
    if (plan->has_max_gap)
        candidate_count += (uint64_t)plan->pair_sets[extension_get_column(node->extension)].length *
                           COLUMNS_PER_BLOCK;
    return PATTERN_COST + candidate_count + node->count / COUNT_PER_COST_UNIT;
}

/* Divides a prefix of the `node_count` `nodes` into the slices of `batch`. Returns its length. */
static size_t fill_batch(SliceBatch *batch, PatternNode *nodes, size_t node_count)
{
    LevelWiseSearch *search = batch->search;
    const SequencePlan *plan = search->plan;
    uint64_t slice_count = (uint64_t)MAX(plan->worker_count, 1) * SLICES_PER_WORKER;
    uint64_t max_cost = slice_count * MAX_SLICE_COST;
    /* The pair sets, and the threshold of a top-K search, require a complete level. */
    if (batch->size == 1 || search->top_count > 0)
        max_cost = UINT64_MAX;
    else if (batch->size >= MIN_PROBE_SIZE && batch->size > search->max_visited_size)
        max_cost = PROBE_COST;
    search->max_visited_size = MAX(search->max_visited_size, batch->size);
    uint64_t total_cost = 0;
    size_t length = 0;
    while (length < node_count && total_cost < max_cost)
        total_cost += estimate_cost(plan, &nodes[length++]);
    uint64_t slice_cost =
        CLAMP(total_cost / slice_count + 1, search->min_slice_cost, MAX_SLICE_COST);
    for (size_t start = 0, end = 0; start < length; start = end) {
        for (uint64_t cost = 0; end < length && cost < slice_cost; end++)
            cost += estimate_cost(plan, &nodes[end]);
        if (!budget_grow(plan->budget, &batch->slices, &batch->slice_capacity,
                         batch->slice_count + 1, sizeof *batch->slices))
            break;
        batch->slices[batch->slice_count++] = (NodeSlice){
            nodes + start, end - start, {.budget = plan->budget}, {.budget = plan->budget}};
    }
    return length;
}

/* Raises the threshold above the count at rank `top_count`, since ties rank shorter ones first. */
static void raise_threshold(const LevelWiseSearch *search)
{
    SequencePlan *plan = search->plan;
    PatternCollector *collector = (PatternCollector *)plan->sink;
    if (search->top_count == 0 || !pattern_collector_update_list(collector))
        return;
    uint32_t count = pattern_collector_retain_top(collector, search->top_count);
    plan->min_count = MAX(plan->min_count, count + 1);
}

/* Cancels the job if the pattern of `node` is periodic, and its size probe is frequent. */
static void check_periodic_pattern(const LevelWiseSearch *search, const PatternNode *node,
                                   uint32_t size)
{
    RoundWorker *worker = search->workers;
    Extension *path = worker->path.extensions;
    memset((void *)worker->path_nodes, 0, size * sizeof(PatternNode *));
    move_path(worker, node, size);
    if (!size_probe_extend_path(path, size))
        return;
    Buffer *step = round_begin(&worker->round, STEP_EXTEND_SEQUENCES);
    uint8_t *out = buffer_reserve(step, (size_t)(2 + PATH_CAPACITY) * VARINT_MAX_BYTES);
    if (out == nullptr)
        return;
    buffer_commit(step, encode_path(path, 0, PATH_CAPACITY, out));
    if (round_run(&worker->round) && round_sum(&worker->round, 1, &worker->totals) &&
        worker->totals.counts[0] >= search->plan->min_count)
        sequence_plan_reject_size(search->plan);
}

/* Searches the descendants of the `node_count` `nodes`, which are patterns of `size` items. */
static void search_level(LevelWiseSearch *search, PatternNode *nodes, size_t node_count,
                         uint32_t size)
{
    SequencePlan *plan = search->plan;
    if (plan->kind == KIND_ALL && size >= plan->max_size)
        return;
    raise_threshold(search);
    /* The parent is tested, because a witness may yet prune the pattern that follows it. */
    uint32_t parent_size = size - 1;
    if (node_count > 0 && size > search->max_visited_size && search->top_count == 0 &&
        size_probe_is_due(plan, parent_size))
        check_periodic_pattern(search, nodes->parent, parent_size);
    for (size_t start = 0; start < node_count && !budget_is_stopped(plan->budget);) {
        SliceBatch batch = {search, size, .slices = nullptr};
        start += fill_batch(&batch, nodes + start, node_count - start);
        parallel_for(plan->worker_count, batch.slice_count, run_slice, &batch);
        size_t child_bytes = 0;
        for (size_t i = 0; i < batch.slice_count; i++)
            child_bytes += batch.slices[i].children.size;
        budget_auto PatternNode *children = budget_alloc(plan->budget, child_bytes, 1);
        void *end = children;
        for (size_t i = 0; i < batch.slice_count; i++) {
            Buffer *slice_children = &batch.slices[i].children;
            if (children != nullptr && slice_children->size > 0)
                end = mempcpy(end, slice_children->data, slice_children->size);
            buffer_clear(slice_children);
        }
        if (children != nullptr)
            search_level(search, children, child_bytes / sizeof *children, size + 1);
        for (size_t i = 0; i < batch.slice_count; i++)
            arena_clear(&batch.slices[i].arena);
        budget_free(batch.slices);
    }
}

bool sequence_level_wise_mine(SequencePlan *plan, SiteGroup *group, uint32_t top_count)
{
    Budget *budget = plan->budget;
    budget_auto RoundWorker *workers = budget_alloc0(budget, plan->worker_count, sizeof *workers);
    budget_auto PatternNode *nodes = budget_alloc(budget, plan->column_count, sizeof *nodes);
    if (workers == nullptr || nodes == nullptr)
        return false;
    for (unsigned i = 0; i < plan->worker_count; i++) {
        round_init(&workers[i].round, group);
        workers[i].totals.budget = budget;
        workers[i].candidates =
            budget_alloc(budget, sequence_plan_get_max_block_count(plan), sizeof(ExtensionBlock));
    }
    PatternNode root = {.blocks = (ExtensionBlock *)plan->root_set.blocks,
                        plan->root_set.length,
                        plan->column_count};
    for (uint32_t column = 0; column < plan->column_count; column++) {
        nodes[column] = (PatternNode){&root, .extension = column, plan->column_counts[column]};
        workers->path.extensions[0] = column;
        if (plan->kind == KIND_ALL && !budget_is_stopped(budget))
            sequence_plan_report_pattern(plan, 0, &workers->path, 1, nodes[column].count);
    }
    LevelWiseSearch search = {plan, workers, top_count,
                              .min_slice_cost = group->sites[0]->is_remote ? MIN_REMOTE_SLICE_COST
                                                                           : MIN_LOCAL_SLICE_COST};
    search_level(&search, nodes, plan->column_count, 1);
    for (unsigned i = 0; i < plan->worker_count; i++) {
        round_clear(&workers[i].round);
        count_vector_clear(&workers[i].totals);
        budget_free(workers[i].candidates);
    }
    return !budget_is_stopped(budget);
}
