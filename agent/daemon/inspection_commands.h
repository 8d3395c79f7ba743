/*
 * agent/daemon/inspection_commands.h: commands that show a site's administrator which data can be
 * disclosed, and which has been.
 */
#pragma once

#include "common/cli/command.h"

extern const Command preview_command, audit_command;
