/*
 * Work sharing: the members of the root prefix class are distributed among the threads. An idle
 * thread increments a counter, and a busy thread then shares the remaining members of its current
 * prefix class, so unbalanced subtrees do not leave threads idle.
 */
#include "common/mining/itemsets/depth_first.h"

#include "common/base/parallel.h"
#include "common/mining/itemsets/projection_counts.h"
#include "common/mining/itemsets/root_projection.h"

enum { MIN_PARALLEL_LOOP_MEMBERS = 8 };

/* The members of one prefix class that remain to be extended. */
typedef struct MemberLoop {
    const PrefixClass *prefix_class;
    const Projection *projection;
    uint32_t first_member, n_members;
    _Atomic uint32_t n_claimed_members;
    unsigned n_stealing_threads;
    struct MemberLoop *next_shared_loop;
} MemberLoop;

typedef struct {
    Plan *plan;
    const Projection *root;
    pthread_mutex_t lock;
    pthread_cond_t state_condition;
    MemberLoop *shared_loops;
    bool is_finished;
    _Atomic unsigned n_idle_threads;
} WorkPool;

typedef struct {
    WorkPool *pool;
    const Plan *plan;
    Workspace *workspace;
    Arena arena;
    TreeWriter writer;
} DepthFirstWorker;

static void mine_prefix_class(DepthFirstWorker *worker, const PrefixClass *prefix_class,
                              const Projection *projection);

static void extend_member(DepthFirstWorker *worker, const MemberLoop *loop, uint32_t iteration)
{
    const Plan *plan = worker->plan;
    const PrefixClass *prefix_class = loop->prefix_class;
    const Projection *projection = loop->projection;
    Workspace *workspace = worker->workspace;
    /*
     * Large subtrees are processed first, unless the subtrees of the most frequent members can
     * raise the threshold.
     */
    uint32_t member = plan->output.sink->is_top_k ? loop->first_member + iteration
                                                  : prefix_class->first_witness - 1 - iteration;
    uint32_t min_count = plan_get_min_count(plan);
    if (prefix_class->counts[member] < min_count)
        return;
    uint32_t width = prefix_class_get_width(plan->has_witnesses, prefix_class->n_columns, member);
    ArenaMark mark = worker->arena.position;
    if (projection->class->prepare_member != nullptr)
        projection =
            projection->class->prepare_member(projection, member, width, &worker->arena, workspace);
    if (projection == nullptr)
        return;
    workspace->selection.length = 0;
    if (width > 0)
        projection->class->select_columns(projection, member, width, min_count, workspace);

    PrefixClass child;
    CountingAction action = prefix_class_derive(plan, prefix_class, member, &workspace->selection,
                                                &child, &worker->arena, &worker->writer);
    if (action == COUNTING_LATTICE) {
        uint64_t mask = projection_count_lattice(
            projection, member, child.parent_columns, child.first_witness,
            child.n_columns - child.first_witness, min_count, workspace->counts, workspace);
        prefix_class_report_lattice(plan, &child, mask, workspace->counts, &worker->writer);
    } else if (action == COUNTING_PAIRS) {
        ProjectionSpec spec = {child.parent_columns, child.n_columns, plan->has_witnesses,
                               prefix_class_needs_deep_search(&child, min_count)};
        const Projection *child_projection =
            projection->class->project_member(projection, member, &spec, &worker->arena, workspace);
        if (child_projection != nullptr)
            mine_prefix_class(worker, &child, child_projection);
    }
    arena_rewind(&worker->arena, mark);
}

static void run_shared_loop(DepthFirstWorker *worker, MemberLoop *loop)
{
    for (uint32_t iteration = loop->n_claimed_members++;
         iteration < loop->n_members && !budget_is_stopped(worker->arena.budget);
         iteration = loop->n_claimed_members++)
        extend_member(worker, loop, iteration);
}

/*
 * Processes members of shared loops until `awaited_loop` has no helper threads or, if
 * `awaited_loop` is nullptr, until the search is finished. The caller must hold the pool's lock.
 */
static void steal_work(DepthFirstWorker *worker, const MemberLoop *awaited_loop)
{
    WorkPool *pool = worker->pool;
    while (awaited_loop != nullptr ? awaited_loop->n_stealing_threads > 0 : !pool->is_finished) {
        MemberLoop *loop = pool->shared_loops;
        while (loop != nullptr && loop->n_claimed_members >= loop->n_members)
            loop = loop->next_shared_loop;
        if (loop == nullptr || budget_is_stopped(worker->arena.budget)) {
            pool->n_idle_threads++;
            pthread_cond_wait(&pool->state_condition, &pool->lock);
            pool->n_idle_threads--;
            continue;
        }
        loop->n_stealing_threads++;
        pthread_mutex_unlock(&pool->lock);
        tree_writer_truncate_path(&worker->writer, 0);
        run_shared_loop(worker, loop);
        tree_writer_truncate_path(&worker->writer, 0);
        pthread_mutex_lock(&pool->lock);
        if (--loop->n_stealing_threads == 0)
            pthread_cond_broadcast(&pool->state_condition);
    }
}

/*
 * Shares `loop` with idle threads. Returns only when all members are processed, because the helper
 * threads reference the loop's prefix class and projection.
 */
static void share_loop(DepthFirstWorker *worker, MemberLoop *loop)
{
    WorkPool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    loop->next_shared_loop = pool->shared_loops;
    pool->shared_loops = loop;
    pthread_cond_broadcast(&pool->state_condition);
    pthread_mutex_unlock(&pool->lock);

    run_shared_loop(worker, loop);

    pthread_mutex_lock(&pool->lock);
    MemberLoop **link = &pool->shared_loops;
    while (*link != loop)
        link = &(*link)->next_shared_loop;
    *link = loop->next_shared_loop;
    steal_work(worker, loop);
    pthread_mutex_unlock(&pool->lock);
}

static void mine_prefix_class(DepthFirstWorker *worker, const PrefixClass *prefix_class,
                              const Projection *projection)
{
    MemberLoop loop = {.prefix_class = prefix_class,
                       .projection = projection,
                       .first_member = prefix_class->start_member};
    if (worker->plan->kind == KIND_MAXIMAL) {
        uint32_t *prefix_counts = memset(worker->workspace->counts, 0,
                                         prefix_class->first_witness * sizeof *prefix_counts);
        projection->class->count_prefixes(projection, prefix_class->first_witness, prefix_counts);
        loop.first_member = prefix_class_prune_by_lookahead(prefix_class, prefix_counts,
                                                            plan_get_min_count(worker->plan));
    }
    loop.n_members = prefix_class->first_witness - loop.first_member;
    for (uint32_t iteration = 0;
         iteration < loop.n_members && !budget_is_stopped(worker->arena.budget); iteration++) {
        if (prefix_class->branch.depth == 0 ||
            (loop.n_members - iteration >= MIN_PARALLEL_LOOP_MEMBERS &&
             atomic_load_explicit(&worker->pool->n_idle_threads, memory_order_relaxed) > 0)) {
            loop.n_claimed_members = iteration;
            share_loop(worker, &loop);
            return;
        }
        extend_member(worker, &loop, iteration);
    }
}

static void run_worker(void *context, size_t index, unsigned worker_id)
{
    WorkPool *pool = context;
    Budget *budget = pool->plan->output.budget;
    g_autoptr(Workspace) workspace = workspace_new(pool->root->n_columns, budget);
    DepthFirstWorker worker = {pool, pool->plan, workspace, .arena = {.budget = budget}};
    tree_writer_init(&worker.writer, &pool->plan->output, worker_id);
    if (index == 0 && workspace != nullptr)
        mine_prefix_class(&worker, &pool->plan->root, pool->root);

    pthread_mutex_lock(&pool->lock);
    pool->is_finished |= index == 0;
    if (index == 0)
        pthread_cond_broadcast(&pool->state_condition);
    steal_work(&worker, nullptr);
    pthread_mutex_unlock(&pool->lock);
    tree_writer_flush(&worker.writer);
    tree_writer_clear(&worker.writer);
    arena_clear(&worker.arena);
}

static RootProjection *make_root_projection(const Snapshot *snapshot, const Plan *plan)
{
    uint32_t n_columns = plan->root.n_columns;
    size_t n_ids = (size_t)n_columns + plan->n_required_items;
    budget_auto uint32_t *ids = budget_alloc(plan->output.budget, n_ids, sizeof *ids);
    if (ids == nullptr)
        return nullptr;
    for (size_t i = 0; i < n_ids; i++) {
        uint32_t item = i < n_columns ? plan->root.items[i] : plan->required_items[i - n_columns];
        ids[i] = dictionary_find(snapshot->items, dictionary_get_text(plan->items, item),
                                 dictionary_get_length(plan->items, item));
    }
    RootRequest request = {ids, n_columns, ids + n_columns, plan->n_required_items,
                           plan->algorithm};
    return root_projection_new(snapshot, &request, plan->n_threads, plan->output.budget);
}

void depth_first_mine(const Snapshot *snapshot, Plan *plan)
{
    g_autoptr(RootProjection) root = make_root_projection(snapshot, plan);
    if (root == nullptr)
        return;
    WorkPool pool = {plan, root->projection, PTHREAD_MUTEX_INITIALIZER,
                     .state_condition = PTHREAD_COND_INITIALIZER};
    parallel_for(plan->n_threads, plan->n_threads, run_worker, &pool);
}
