/* agent/privacy/make_key.h: the command `fedmine-agent make-key SITE FILE`. */
#pragma once

#include "common/cli/command.h"

extern const Command generate_key_command;
