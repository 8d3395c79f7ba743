/*
 * client/commands/admin/site_list.h: `fedmine sites`, which prints the status of a proxy's sites.
 */
#pragma once

#include "client/cli/command.h"

bool site_list_run(const Arguments *arguments, GError **error);
