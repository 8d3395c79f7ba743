/* client/commands/watches/watches.h: `fedmine watch add`, `list`, `show` and `remove`. */
#pragma once

#include "client/cli/command.h"

bool watches_add_run(const Arguments *arguments, GError **error);
bool watches_list_run(const Arguments *arguments, GError **error);
bool watches_show_run(const Arguments *arguments, GError **error);
bool watches_remove_run(const Arguments *arguments, GError **error);
