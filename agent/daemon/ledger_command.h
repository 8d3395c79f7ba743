/* agent/daemon/ledger_command.h: `fedmine-agent ledger`, which lists or repairs the ledger. */
#pragma once

#include "common/cli/command.h"

extern const Command ledger_command;
