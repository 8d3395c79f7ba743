/*
 * The first phase counts the extensions of every column. In the second phase, each frequent pair is
 * a task, and tasks start in order of descending column count.
 */
#include "common/mining/sequences/sequence_depth_first.h"

#include "common/base/parallel.h"
#include "common/mining/sequences/match_list.h"
#include "common/mining/sequences/size_probe.h"

enum { VISITS_PER_UPDATE = 4096 };

typedef struct {
    uint32_t column;
    Extension extension;
    uint32_t count;
} PairTask;

typedef struct {
    SequencePlan *plan;
    unsigned index;
    MatchWorkspace workspace;
    ExtensionBlock *candidates; /* Scratch memory for sequence_plan_list_candidates(). */
    Arena pair_arena;           /* The memory of the pair sets. */
    /* Whether `column_matches` has the matches of the first extension of `path`. */
    bool has_column_matches;
    MatchList column_matches;
    uint32_t visited_count, max_visited_size;
    PatternPath path;
} SearchWorker;

/* The frequent extensions of one pattern. */
typedef struct {
    ExtensionSet set;
    BlockCounts *counts;
} CountedExtensions;

typedef struct {
    SearchWorker *workers;
    Buffer *column_tasks; /* For each column, an array of PairTask. */
    Buffer tasks;         /* The concatenation of `column_tasks`. */
} DepthFirstSearch;

/*
 * Sets `matches` to the matches of the first `size` extensions of the worker's path, and counts the
 * first `block_count` blocks of `worker->candidates`. The caller releases `matches`.
 */
static inline bool count_candidates(SearchWorker *worker, MatchList *parent, uint32_t size,
                                    uint32_t block_count, MatchList *matches,
                                    CountedExtensions *extensions)
{
    MatchWorkspace *workspace = &worker->workspace;
    if (!match_list_extend(workspace, parent, worker->path.extensions[size - 1], matches))
        return false;
    BlockCounts *counts =
        arena_alloc(&workspace->arena, block_count, sizeof *counts + sizeof(ExtensionBlock));
    if (counts == nullptr ||
        !match_list_count_extensions(workspace, matches, worker->candidates, block_count,
                                     worker->plan->min_count, counts))
        return false;
    ExtensionBlock *blocks = (ExtensionBlock *)(counts + block_count);
    uint32_t length = 0;
    for (uint32_t b = 0; b < block_count; b++) {
        if (worker->candidates[b].mask == 0)
            continue;
        if (length < b)
            memcpy(counts[length], counts[b], sizeof *counts);
        blocks[length++] = worker->candidates[b];
    }
    *extensions = (CountedExtensions){{blocks, length}, counts};
    return true;
}

/*
 * Returns whether the first `size` extensions of the worker's path yield a frequent size probe.
 * Overwrites the later extensions of the path.
 */
static bool has_frequent_size_probe(SearchWorker *worker, uint32_t size)
{
    const SequencePlan *plan = worker->plan;
    Extension *path = worker->path.extensions;
    worker->max_visited_size = size;
    return size_probe_is_due(plan, size) && size_probe_extend_path(path, size) &&
           size_probe_count_rows(worker->workspace.index, path, plan->budget) >= plan->min_count;
}

/* Reports the pattern of the first `size` extensions of the worker's path, and its descendants. */
static bool visit_pattern(SearchWorker *worker, MatchList *parent, ExtensionSet siblings,
                          uint32_t size, uint32_t count)
{
    SequencePlan *plan = worker->plan;
    if (size > SEQUENCE_MAX_PATTERN_SIZE)
        return sequence_plan_reject_size(plan);
    if (budget_is_stopped(plan->budget) ||
        !sequence_plan_report_pattern(plan, worker->index, &worker->path, size, count) ||
        (++worker->visited_count % VISITS_PER_UPDATE == 0 &&
         !sequence_plan_add_visited_count(plan, VISITS_PER_UPDATE)))
        return false;
    uint32_t block_count = sequence_plan_list_candidates(plan, worker->path.extensions, size,
                                                         siblings, worker->candidates);
    if (block_count == 0)
        return true;
    if (size > worker->max_visited_size && has_frequent_size_probe(worker, size))
        return sequence_plan_reject_size(plan);
    MatchList matches;
    CountedExtensions children;
    if (!count_candidates(worker, parent, size, block_count, &matches, &children))
        return false;
    for (uint32_t b = 0; b < children.set.length; b++) {
        for (uint32_t bits = children.set.blocks[b].mask; bits != 0; bits &= bits - 1) {
            unsigned bit = __builtin_ctz(bits);
            worker->path.extensions[size] = children.set.blocks[b].key * COLUMNS_PER_BLOCK + bit;
            if (!visit_pattern(worker, &matches, children.set, size + 1, children.counts[b][bit]))
                return false;
        }
    }
    match_list_release(&worker->workspace, &matches);
    return true;
}

static void count_pairs(void *context, size_t index, unsigned worker_index)
{
    DepthFirstSearch *search = context;
    SearchWorker *worker = &search->workers[worker_index];
    SequencePlan *plan = worker->plan;
    uint32_t column = worker->path.extensions[0] = (uint32_t)index;
    if (budget_is_stopped(plan->budget) ||
        !sequence_plan_report_pattern(plan, worker_index, &worker->path, 1,
                                      plan->column_counts[column]))
        return;
    uint32_t block_count = sequence_plan_list_candidates(plan, worker->path.extensions, 1,
                                                         plan->root_set, worker->candidates);
    MatchList matches;
    CountedExtensions pairs;
    if (block_count == 0 || !count_candidates(worker, nullptr, 1, block_count, &matches, &pairs))
        return;
    ExtensionBlock *blocks = arena_alloc(&worker->pair_arena, pairs.set.length, sizeof *blocks);
    search->column_tasks[column].budget = plan->budget;
    for (uint32_t b = 0; blocks != nullptr && b < pairs.set.length; b++) {
        blocks[b] = pairs.set.blocks[b];
        for (uint32_t bits = blocks[b].mask; bits != 0; bits &= bits - 1) {
            unsigned bit = __builtin_ctz(bits);
            PairTask task = {column, blocks[b].key * COLUMNS_PER_BLOCK + bit, pairs.counts[b][bit]};
            buffer_append(&search->column_tasks[column], &task, sizeof task);
        }
    }
    plan->pair_sets[column] = (ExtensionSet){blocks, pairs.set.length};
    match_list_release(&worker->workspace, &matches);
}

static void mine_pair(void *context, size_t index, unsigned worker_index)
{
    DepthFirstSearch *search = context;
    SearchWorker *worker = &search->workers[worker_index];
    PairTask task = ((const PairTask *)(void *)search->tasks.data)[index];
    if (budget_is_stopped(worker->plan->budget))
        return;
    if (!worker->has_column_matches || worker->path.extensions[0] != task.column) {
        if (worker->has_column_matches)
            match_list_release(&worker->workspace, &worker->column_matches);
        worker->has_column_matches = true;
        worker->path.extensions[0] = task.column;
        if (!match_list_extend(&worker->workspace, nullptr, task.column, &worker->column_matches))
            return;
    }
    worker->path.extensions[1] = task.extension;
    visit_pattern(worker, &worker->column_matches, worker->plan->pair_sets[task.column], 2,
                  task.count);
}

bool sequence_depth_first_mine(SequencePlan *plan, const SequenceIndex *index)
{
    Budget *budget = plan->budget;
    budget_auto SearchWorker *workers = budget_alloc0(budget, plan->worker_count, sizeof *workers);
    budget_auto Buffer *column_tasks = budget_alloc0(budget, plan->column_count, sizeof(Buffer));
    if (workers == nullptr || column_tasks == nullptr)
        return false;
    for (unsigned i = 0; i < plan->worker_count; i++) {
        workers[i].plan = plan;
        workers[i].index = i;
        workers[i].pair_arena.budget = budget;
        workers[i].candidates =
            budget_alloc(budget, sequence_plan_get_max_block_count(plan), sizeof(ExtensionBlock));
        match_workspace_init(&workers[i].workspace, index, budget);
    }
    DepthFirstSearch search = {workers, column_tasks, {.budget = budget}};
    parallel_for(plan->worker_count, plan->column_count, count_pairs, &search);
    for (uint32_t column = 0; column < plan->column_count; column++) {
        if (column_tasks[column].size > 0)
            buffer_append(&search.tasks, column_tasks[column].data, column_tasks[column].size);
        buffer_clear(&column_tasks[column]);
    }
    parallel_for(plan->worker_count, search.tasks.size / sizeof(PairTask), mine_pair, &search);
    buffer_clear(&search.tasks);
    for (unsigned i = 0; i < plan->worker_count; i++) {
        match_workspace_clear(&workers[i].workspace);
        arena_clear(&workers[i].pair_arena);
        budget_free(workers[i].candidates);
    }
    return !budget_is_stopped(budget);
}
