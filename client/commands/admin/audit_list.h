/* client/commands/admin/audit_list.h: the command `audit`. */
#pragma once

#include "client/cli/options.h"

extern const Option audit_list_options[];

bool audit_list_run(const Arguments *arguments, GError **error);
