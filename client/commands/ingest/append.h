/*
 * client/commands/ingest/append.h: `fedmine append`, which appends a file or piped input to a
 * stream.
 */
#pragma once

#include "client/cli/options.h"

extern const Option append_options[];

bool append_run(const Arguments *arguments, GError **error);
