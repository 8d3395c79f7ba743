/* client/commands/ingest/uploads.h: the commands `upload` and `uploads`. */
#pragma once

#include "client/cli/command.h"

bool uploads_send(const Arguments *arguments, GError **error);
bool uploads_list(const Arguments *arguments, GError **error);

extern const Command upload_subcommands[];
