/*
 * client/commands/ingest/mapping.h: `fedmine mapping`, which generates a mapping file for one or
 * more databases.
 */
#pragma once

#include "client/cli/command.h"

bool mapping_run(const Arguments *arguments, GError **error);
