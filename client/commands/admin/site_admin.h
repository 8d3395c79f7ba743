/*
 * client/commands/admin/site_admin.h: `fedmine site`, with which an administrator invites, revokes
 * and withdraws sites.
 */
#pragma once

#include "client/cli/command.h"

extern const Command site_admin_subcommands[];
