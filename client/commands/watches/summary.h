/*
 * client/commands/watches/summary.h: `fedmine summary`, which estimates the patterns of a stream's
 * full history.
 */
#pragma once

#include "client/cli/command.h"

bool summary_run(const Arguments *arguments, GError **error);
bool summary_items_run(const Arguments *arguments, GError **error);
