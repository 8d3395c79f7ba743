/* client/commands/watches/commands.h: the subcommands of `fedmine watch` and `fedmine summary`. */
#pragma once

#include "client/cli/command.h"

extern const Command watch_subcommands[], summary_subcommands[];
