/* common/cli/daemon_main.h: the entry point of the agent and the proxy. */
#pragma once

#include "common/cli/command.h"

/*
 * Runs the command that `argv` names, or else `root`, prints any error, and returns the exit
 * status. When the superuser runs a command on another user's --config or directory, the process
 * first switches to that user.
 */
int daemon_main(const char *name, const Command *root, char **argv);
