/* client/commands/query/plugin_list.h: `fedmine plugins`, which lists a proxy's plug-ins. */
#pragma once

#include "client/cli/command.h"

bool plugin_list_run(const Arguments *arguments, GError **error);
