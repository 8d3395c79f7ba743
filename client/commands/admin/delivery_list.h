/* client/commands/admin/delivery_list.h: the command `fedmine deliveries`. */
#pragma once

#include "client/cli/command.h"

bool delivery_list_run(const Arguments *arguments, GError **error);
