#include "client/cli/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { REFRESH_INTERVAL_NS = 250 * 1000 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };

struct Progress {
    const Budget *budget;
    pthread_t thread;
    sem_t completion_semaphore;
};

static bool wait_for_completion(Progress *progress)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + REFRESH_INTERVAL_NS) / NS_PER_SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + REFRESH_INTERVAL_NS) % NS_PER_SECOND;
    return sem_clockwait(&progress->completion_semaphore, CLOCK_MONOTONIC, &deadline) == 0;
}

static void *run_progress_thread(void *argument)
{
    Progress *progress = argument;
    int64_t start_us = g_get_monotonic_time();
    g_autoptr(GString) line = g_string_new(nullptr);
    while (!wait_for_completion(progress)) {
        const Budget *budget = progress->budget;
        g_string_printf(line, ERASE_LINE "%s, %.1f s",
                        budget_is_stopped(budget) ? "stopping" : "working",
                        (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC);
        if (budget->round_count > 0)
            g_string_append_printf(line, ", round %" PRIu64, budget->round_count);
        if (budget->pattern_count > 0)
            g_string_append_printf(line, ", %" PRIu64 " patterns", budget->pattern_count);
        (void)fputs(line->str, stderr);
    }
    if (line->len > 0)
        (void)fputs(ERASE_LINE, stderr);
    return nullptr;
}

Progress *progress_start(const Budget *budget)
{
    if (!isatty(STDERR_FILENO) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return nullptr;
    g_autofree Progress *progress = g_new0(Progress, 1);
    progress->budget = budget;
    sem_init(&progress->completion_semaphore, 0, 0);
    if (pthread_create(&progress->thread, nullptr, run_progress_thread, progress) != 0)
        return nullptr;
    return g_steal_pointer(&progress);
}

void progress_stop(Progress *progress)
{
    if (progress == nullptr)
        return;
    sem_post(&progress->completion_semaphore);
    pthread_join(progress->thread, nullptr);
    sem_destroy(&progress->completion_semaphore);
    g_free(progress);
}
