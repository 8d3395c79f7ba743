/*
 * client/commands/query/cache_list.h: `fedmine cache`, which lists the most frequently requested
 * queries and items.
 */
#pragma once

#include "client/cli/command.h"

bool cache_list_run(const Arguments *arguments, GError **error);
