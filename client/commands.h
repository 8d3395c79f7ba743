/* client/commands.h: the table of all CLI commands, by group. */
#pragma once

#include "client/cli/command.h"

/* The groups in the order of the help text, terminated by an entry whose title is nullptr. */
extern const CommandGroup command_groups[];
