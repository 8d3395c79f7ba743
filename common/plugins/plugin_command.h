/*
 * common/plugins/plugin_command.h: the `plugin install|remove|list` command, shared by both
 * daemons.
 */
#pragma once

#include "common/cli/command.h"

extern const Command plugin_command;
