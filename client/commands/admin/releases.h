/* client/commands/admin/releases.h: the commands `release create` and `release list`. */
#pragma once

#include "client/cli/options.h"

extern const Command release_subcommands[];
