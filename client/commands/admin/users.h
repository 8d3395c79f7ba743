/* client/commands/admin/users.h: the commands `users` and `user`. */
#pragma once

#include "client/cli/command.h"

bool users_list(const Arguments *arguments, GError **error);

extern const Command user_subcommands[];
