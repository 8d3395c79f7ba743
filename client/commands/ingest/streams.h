/*
 * client/commands/ingest/streams.h: the commands that list streams, remove them and aggregate their
 * fields.
 */
#pragma once

#include "client/cli/options.h"

extern const Option aggregate_options[];
extern const Command stream_subcommands[];

bool streams_show(const Arguments *arguments, GError **error);
bool streams_aggregate(const Arguments *arguments, GError **error);
