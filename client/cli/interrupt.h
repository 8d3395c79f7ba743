/*
 * client/cli/interrupt.h: converts SIGINT, SIGTERM and SIGHUP into a graceful cancellation of the
 * job.
 */
#pragma once

#include "common/base/budget.h"

/*
 * Installs signal handlers: the first signal cancels `budget`, and the second terminates the
 * process. Must be called only once.
 */
void interrupt_install_handlers(Budget *budget);

/*
 * Sets the file to remove if a signal terminates the process; nullptr clears it. `path` is borrowed
 * until the next call.
 */
void interrupt_set_cleanup_path(const char *path);

/* Re-raises a received signal, if any, so that a calling script terminates as well. */
void interrupt_reraise_signal(void);
