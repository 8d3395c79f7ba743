#include "common/base/parallel.h"

#include <glib.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "common/base/system_limits.h"

typedef struct {
    ParallelTask task;
    void *context;
    size_t n_tasks;
    _Atomic size_t next_task;
    _Atomic unsigned next_worker;
    cpu_set_t allowed_cpus; /* The affinity mask of the calling thread. */
} ParallelLoop;

unsigned parallel_get_thread_count(unsigned requested_count)
{
    cpu_set_t cpu_set;
    if (requested_count == 0 && sched_getaffinity(0, sizeof cpu_set, &cpu_set) == 0)
        requested_count =
            (unsigned)MIN((uint64_t)CPU_COUNT(&cpu_set), system_limits_get().cpu_count);
    return CLAMP(requested_count, 1, PARALLEL_MAX_THREADS);
}

static void run_tasks(ParallelLoop *loop, unsigned worker_index)
{
    for (size_t index = loop->next_task++; index < loop->n_tasks; index = loop->next_task++)
        loop->task(loop->context, index, worker_index);
}

static void *run_worker_thread(void *argument)
{
    ParallelLoop *loop = argument;
    run_tasks(loop, ++loop->next_worker);
    return nullptr;
}

/* Runs a thread that was created with a restricted affinity mask. */
static void *run_migrated_thread(void *argument)
{
    ParallelLoop *loop = argument;
    sched_setaffinity(0, sizeof loop->allowed_cpus, &loop->allowed_cpus);
    return run_worker_thread(loop);
}

/*
 * Starts a worker of `loop` on a CPU other than the caller's, and returns whether it succeeded. The
 * scheduler often queues a new thread behind its creator, which delays it by milliseconds.
 */
static bool start_on_other_cpu(ParallelLoop *loop, pthread_t *thread)
{
    /* Set after the first failure, because a seccomp filter may deny sched_setaffinity(). */
    static atomic_bool is_disabled;
    cpu_set_t other_cpus = loop->allowed_cpus;
    CPU_CLR(sched_getcpu(), &other_cpus);
    pthread_attr_t attributes;
    if (is_disabled || CPU_COUNT(&other_cpus) == 0 || pthread_attr_init(&attributes) != 0)
        return false;
    bool ok = pthread_attr_setaffinity_np(&attributes, sizeof other_cpus, &other_cpus) == 0 &&
              pthread_create(thread, &attributes, run_migrated_thread, loop) == 0;
    pthread_attr_destroy(&attributes);
    if (!ok)
        is_disabled = true;
    return ok;
}

static bool start_worker(ParallelLoop *loop, pthread_t *thread)
{
    return start_on_other_cpu(loop, thread) ||
           pthread_create(thread, nullptr, run_worker_thread, loop) == 0;
}

void parallel_for(unsigned n_threads, size_t n_tasks, ParallelTask task, void *context)
{
    ParallelLoop loop = {.task = task, .context = context, .n_tasks = n_tasks};
    pthread_t worker_threads[PARALLEL_MAX_THREADS];
    size_t n_workers = MIN(MIN(n_threads, n_tasks), PARALLEL_MAX_THREADS);
    size_t n_started_threads = 0;
    if (n_workers > 1)
        sched_getaffinity(0, sizeof loop.allowed_cpus, &loop.allowed_cpus);
    while (n_started_threads + 1 < n_workers &&
           start_worker(&loop, &worker_threads[n_started_threads]))
        n_started_threads++;
    run_tasks(&loop, 0);
    while (n_started_threads > 0)
        pthread_join(worker_threads[--n_started_threads], nullptr);
}
