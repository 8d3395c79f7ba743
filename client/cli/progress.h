/* client/cli/progress.h: a progress line on the terminal for a long-running job. */
#pragma once

#include "common/base/budget.h"

typedef struct Progress Progress;

/*
 * Starts the progress thread, or returns nullptr if standard error is not a terminal. No progress
 * line is printed for a job that ends within the first refresh interval (250 ms).
 */
Progress *progress_start(const Budget *budget);

/* Stops the progress thread and erases the line. */
void progress_stop(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_stop)
