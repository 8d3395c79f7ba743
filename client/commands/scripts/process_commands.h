/* client/commands/scripts/process_commands.h: the subcommands of `fedmine process`. */
#pragma once

#include "client/cli/command.h"

/* The subcommands of `fedmine process`, terminated by an entry whose name is nullptr. */
extern const Command process_commands[];
