/* common/cli/program.h: parses the command line of a Program, and dispatches to its command. */
#pragma once

#include "common/cli/command.h"

/*
 * Runs the command that `argv` names, or prints the help or the version, and flushes standard
 * output. `argv` is that of main(), and is reordered. A usage error is ERROR_BAD_REQUEST.
 */
[[nodiscard]] bool program_run(const Program *program, char **argv, GError **error);
