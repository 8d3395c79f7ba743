/* agent/daemon/backup_commands.h: `fedmine-agent backup` and `fedmine-agent restore`. */
#pragma once

#include "common/cli/command.h"

extern const Command site_backup_command, site_restore_command;
