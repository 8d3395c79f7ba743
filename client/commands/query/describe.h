/* client/commands/query/describe.h: the command `describe`. */
#pragma once

#include "client/cli/command.h"

bool describe_run(const Arguments *arguments, GError **error);
