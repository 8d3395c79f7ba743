/* agent/enrollment/enroll_command.h: the commands that enroll a site at a proxy and withdraw it. */
#pragma once

#include "common/cli/command.h"

extern const Command enroll_command, unenroll_command;
