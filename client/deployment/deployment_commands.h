/* client/deployment/deployment_commands.h: the commands that start and stop a federation on this
 * machine. */
#pragma once

#include "client/cli/options.h"

extern const Option deployment_start_options[];

bool deployment_commands_start(const Arguments *arguments, GError **error);
bool deployment_commands_stop(const Arguments *arguments, GError **error);
