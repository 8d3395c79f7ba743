/* client/commands/watches/follow.h: `fedmine watch follow`, which prints events as they arrive. */
#pragma once

#include "client/cli/command.h"

bool follow_events_run(const Arguments *arguments, GError **error);
