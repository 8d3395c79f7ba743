/* agent/daemon/roster_commands.h: the commands that configure a private dataset. */
#pragma once

#include "common/cli/command.h"

extern const Command catalog_command, roster_command;
