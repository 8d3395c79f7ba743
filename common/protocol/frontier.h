/*
 * common/protocol/frontier.h: the patterns whose counts are pending, shared by the worker threads
 * of a search.
 *
 * Each step creates a batch of patterns at the sites, and its reply yields their children as tasks.
 * Workers dequeue the newest tasks first, so a search with a high branching factor runs in
 * depth-first slices, and neither the coordinator nor a site retains more than a few slices per
 * level.
 */
#pragma once

#include "common/base/arena.h"
#include "common/protocol/round.h"

/*
 * One task of a batch. `cost` estimates the bytes that the task occupies at the sites and in their
 * replies.
 */
typedef struct {
    void *task;
    size_t cost;
} BatchEntry;

/* The numbered initial tasks of a search. */
typedef struct {
    uint32_t first, last;
    size_t (*estimate_cost)(const void *context, uint32_t root);
    const void *context;
} RootTasks;

typedef struct TaskBatch {
    uint32_t number;
    Arena arena;
    BatchEntry *entries;
    size_t n_tasks, capacity;
    /* The following fields are private. */
    size_t n_pending_tasks;
    unsigned n_readers;
    struct TaskBatch *next;
} TaskBatch;

typedef struct {
    TaskBatch *batch;
    size_t first, last;
} TaskRun;

/* The tasks of one step. */
typedef struct {
    GArray *runs; /* The TaskRun entries of the step. */
    /* The range of root tasks; `end_root_task` is exclusive. */
    uint32_t first_root_task, end_root_task;
    GArray *finished_batches; /* The numbers of the batches that the sites may free. */
    TaskBatch *batch;         /* The batch that receives the child tasks. */
} Slice;

typedef struct Frontier Frontier;

/*
 * Returns the number of worker threads required to saturate the sites of `group`, based on their
 * round-trip time.
 */
unsigned frontier_get_worker_count(const SiteGroup *group, unsigned n_threads);

[[nodiscard]] Frontier *frontier_new(const SiteGroup *group, RootTasks root_tasks,
                                     unsigned n_workers, size_t low_latency_slice_cost);
void frontier_free(Frontier *frontier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Frontier, frontier_free)

/*
 * Blocks until tasks are available, and moves some of them into `slice`. Returns false when the
 * search has finished or was cancelled.
 */
bool frontier_acquire_slice(Frontier *frontier, Slice *slice);

/* Must be called once for each acquired slice, whether or not its step succeeded. */
void frontier_release_slice(Frontier *frontier, Slice *slice);

/* Adds `task`, which must be allocated in the batch's arena. */
bool task_batch_add(TaskBatch *batch, void *task, size_t cost);

/*
 * Starts the step for `slice` with its batch number and the numbers of the batches that the sites
 * may free.
 */
Buffer *frontier_begin_step(Round *round, StepCode code, const Slice *slice);
