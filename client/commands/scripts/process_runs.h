/*
 * client/commands/scripts/process_runs.h: the commands that start, monitor and stop the runs of a
 * Lua script.
 */
#pragma once

#include "client/cli/command.h"

bool process_runs_start(const Arguments *arguments, GError **error);
bool process_runs_list_history(const Arguments *arguments, GError **error);
bool process_runs_show_output(const Arguments *arguments, GError **error);
bool process_runs_stop(const Arguments *arguments, GError **error);
