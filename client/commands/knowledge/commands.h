/* client/commands/knowledge/commands.h: `fedmine knowledge` and its subcommands. */
#pragma once

#include "client/cli/command.h"

extern const Command knowledge_subcommands[];
