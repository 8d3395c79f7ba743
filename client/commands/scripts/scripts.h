/*
 * client/commands/scripts/scripts.h: the commands that deploy, list, fetch and remove Lua scripts.
 */
#pragma once

#include "client/cli/command.h"

bool scripts_deploy(const Arguments *arguments, GError **error);
bool scripts_set_triggers(const Arguments *arguments, GError **error);
bool scripts_list(const Arguments *arguments, GError **error);
bool scripts_fetch(const Arguments *arguments, GError **error);
bool scripts_list_versions(const Arguments *arguments, GError **error);
bool scripts_remove(const Arguments *arguments, GError **error);
