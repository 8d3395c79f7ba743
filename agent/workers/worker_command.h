/* agent/workers/worker_command.h: `fedmine-agent worker`, which runs until SIGINT or SIGTERM. */
#pragma once

#include "common/cli/command.h"

extern const Command worker_command;
