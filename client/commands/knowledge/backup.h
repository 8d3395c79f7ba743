/* client/commands/knowledge/backup.h: `fedmine backup` and `fedmine restore`. */
#pragma once

#include "client/cli/command.h"

bool backup_run(const Arguments *arguments, GError **error);
bool backup_restore(const Arguments *arguments, GError **error);
