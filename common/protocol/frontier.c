#include "common/protocol/frontier.h"

#include "common/base/parallel.h"
#include "common/base/scoped_lock.h"

/*
 * The minimum slice costs. Below these costs, scheduling or sending a step is more expensive than
 * executing the step. Every remote site adds one request to each round, so the minimum grows with
 * the number of sites.
 */
enum {
    MIN_LOCAL_COST = 128 << 10,
    MIN_REMOTE_COST = 1 << 20,
    MIN_COST_PER_REMOTE_SITE = 256 << 10
};

/*
 * At a round-trip time of HIGH_LATENCY_US or more, latency exceeds the execution time of a
 * low-latency slice, so larger slices are used.
 */
enum { HIGH_LATENCY_US = 8000, HIGH_LATENCY_SLICE_COST = 128 << 20 };

struct Frontier {
    Budget *budget;
    RootTasks root_tasks; /* The root tasks that are not yet assigned to a slice. */
    unsigned n_workers, n_busy_workers;
    size_t min_slice_cost, slice_cost;
    size_t remaining_cost;
    TaskBatch *stack_top_batch;
    uint32_t n_batches;
    GArray *finished_batches;
    pthread_mutex_t lock;
    pthread_cond_t state_condition;
};

bool task_batch_add(TaskBatch *batch, void *task, size_t cost)
{
    if (batch->n_tasks == batch->capacity &&
        !budget_grow(batch->arena.budget, &batch->entries, &batch->capacity, batch->n_tasks + 1,
                     sizeof *batch->entries))
        return false;
    batch->entries[batch->n_tasks++] = (BatchEntry){task, cost};
    return true;
}

static void task_batch_free(TaskBatch *batch)
{
    arena_clear(&batch->arena);
    budget_free(batch->entries);
    g_free(batch);
}

static bool has_high_latency(const SiteGroup *group)
{
    return group->sites[0]->is_remote && group->min_round_trip_us >= HIGH_LATENCY_US;
}

/*
 * Returns the largest slice size requested by any site of `group` that has a worker pool, or zero
 * if there is no such site.
 */
static size_t get_requested_slice_cost(const SiteGroup *group)
{
    uint64_t max_cost = 0;
    for (uint32_t s = 0; s < group->n_sites; s++)
        max_cost = MAX(max_cost, group->sites[s]->state.slice_bytes);
    return MIN(max_cost, HIGH_LATENCY_SLICE_COST);
}

unsigned frontier_get_worker_count(const SiteGroup *group, unsigned n_threads)
{
    if (has_high_latency(group) || get_requested_slice_cost(group) > 0)
        return MIN(2 * n_threads, PARALLEL_MAX_THREADS);
    /* A worker is idle until its slowest remote site replies, even on a local network. */
    return group->sites[0]->is_remote ? MIN(n_threads + n_threads / 2, PARALLEL_MAX_THREADS)
                                      : n_threads;
}

Frontier *frontier_new(const SiteGroup *group, RootTasks root_tasks, unsigned n_workers,
                       size_t low_latency_slice_cost)
{
    /*
     * Low-latency sites are fastest with slices that fit their CPU caches. High-latency sites are
     * fastest with large slices, which need few rounds.
     */
    size_t slice_cost = get_requested_slice_cost(group);
    if (slice_cost == 0)
        slice_cost = has_high_latency(group) ? HIGH_LATENCY_SLICE_COST : low_latency_slice_cost;
    slice_cost = MIN(slice_cost, group->budget->memory_limit_bytes / 32 / n_workers + 1);
    Frontier *frontier = g_new(Frontier, 1);
    *frontier = (Frontier){
        .budget = group->budget,
        .root_tasks = root_tasks,
        .n_workers = n_workers,
        .min_slice_cost =
            group->sites[0]->is_remote
                ? MAX(MIN_REMOTE_COST, (size_t)MIN_COST_PER_REMOTE_SITE * group->n_sites)
                : MIN_LOCAL_COST,
        .slice_cost = slice_cost,
        .finished_batches = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .state_condition = PTHREAD_COND_INITIALIZER,
    };
    for (uint32_t member = root_tasks.first; member < root_tasks.last; member++)
        frontier->remaining_cost += root_tasks.estimate_cost(root_tasks.context, member);
    return frontier;
}

void frontier_free(Frontier *frontier)
{
    if (frontier == nullptr)
        return;
    while (frontier->stack_top_batch != nullptr) {
        TaskBatch *batch = frontier->stack_top_batch;
        frontier->stack_top_batch = batch->next;
        task_batch_free(batch);
    }
    g_array_unref(frontier->finished_batches);
    g_free(frontier);
}

static bool has_pending_tasks(const Frontier *frontier)
{
    return frontier->stack_top_batch != nullptr ||
           frontier->root_tasks.first < frontier->root_tasks.last;
}

static void fill_slice(Frontier *frontier, Slice *slice)
{
    size_t target_cost =
        MIN(MAX(frontier->remaining_cost / frontier->n_workers, frontier->min_slice_cost),
            frontier->slice_cost);
    size_t cost = 0;
    while (frontier->stack_top_batch != nullptr && cost < target_cost) {
        TaskBatch *batch = frontier->stack_top_batch;
        TaskRun run = {batch, batch->n_pending_tasks, batch->n_pending_tasks};
        while (run.first > 0 && cost < target_cost)
            cost += batch->entries[--run.first].cost;
        g_array_append_val(slice->runs, run);
        batch->n_readers++;
        batch->n_pending_tasks = run.first;
        if (batch->n_pending_tasks == 0)
            frontier->stack_top_batch = batch->next;
    }
    /*
     * The most frequent root members are assigned first, since their itemsets raise the support
     * threshold of a top-K sink.
     */
    slice->first_root_task = frontier->root_tasks.first;
    while (frontier->root_tasks.first < frontier->root_tasks.last && cost < target_cost)
        cost += frontier->root_tasks.estimate_cost(frontier->root_tasks.context,
                                                   frontier->root_tasks.first++);
    slice->end_root_task = frontier->root_tasks.first;
    frontier->remaining_cost -= cost;
}

bool frontier_acquire_slice(Frontier *frontier, Slice *slice)
{
    Budget *budget = frontier->budget;
    MUTEX_LOCK_SCOPED(&frontier->lock);
    while (!has_pending_tasks(frontier) && frontier->n_busy_workers > 0 &&
           !budget_is_stopped(budget))
        pthread_cond_wait(&frontier->state_condition, &frontier->lock);
    bool is_acquired = has_pending_tasks(frontier) && !budget_is_stopped(budget);
    if (is_acquired) {
        *slice =
            (Slice){g_array_new(FALSE, FALSE, sizeof(TaskRun)),
                    .finished_batches = frontier->finished_batches, .batch = g_new0(TaskBatch, 1)};
        slice->batch->number = ++frontier->n_batches;
        slice->batch->arena.budget = budget;
        frontier->finished_batches = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        frontier->n_busy_workers++;
        fill_slice(frontier, slice);
    }
    return is_acquired;
}

static void release_batch_if_unused(Frontier *frontier, TaskBatch *batch)
{
    if (batch->n_pending_tasks > 0 || batch->n_readers > 0)
        return;
    g_array_append_val(frontier->finished_batches, batch->number);
    task_batch_free(batch);
}

void frontier_release_slice(Frontier *frontier, Slice *slice)
{
    TaskBatch *batch = slice->batch;
    size_t cost = 0;
    for (size_t i = 0; i < batch->n_tasks; i++)
        cost += batch->entries[i].cost;
    batch->n_pending_tasks = batch->n_tasks;

    pthread_mutex_lock(&frontier->lock);
    for (guint i = 0; i < slice->runs->len; i++) {
        TaskBatch *source_batch = g_array_index(slice->runs, TaskRun, i).batch;
        source_batch->n_readers--;
        release_batch_if_unused(frontier, source_batch);
    }
    if (batch->n_pending_tasks > 0) {
        batch->next = frontier->stack_top_batch;
        frontier->stack_top_batch = batch;
    }
    release_batch_if_unused(frontier, batch);
    frontier->remaining_cost += cost;
    frontier->n_busy_workers--;
    pthread_cond_broadcast(&frontier->state_condition);
    pthread_mutex_unlock(&frontier->lock);
    g_array_unref(slice->runs);
    g_array_unref(slice->finished_batches);
}

Buffer *frontier_begin_step(Round *round, StepCode code, const Slice *slice)
{
    Buffer *step = round_begin(round, code);
    buffer_put_varint(step, slice->batch->number);
    buffer_put_varint(step, slice->finished_batches->len);
    for (guint i = 0; i < slice->finished_batches->len; i++)
        buffer_put_varint(step, g_array_index(slice->finished_batches, uint32_t, i));
    return step;
}
