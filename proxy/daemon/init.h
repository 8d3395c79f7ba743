/* proxy/daemon/init.h: `fedmine-proxy init`, which sets up a proxy's directory. */
#pragma once

#include "common/cli/command.h"

extern const Command init_command;
