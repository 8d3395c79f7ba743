/*
 * client/commands/query/query_command.h: the commands that execute a query on files or at a proxy,
 * and print the result.
 */
#pragma once

#include "client/cli/command.h"
#include "client/cli/output.h"

bool query_command_run(const Arguments *arguments, GError **error);

/*
 * Validates that `arguments` selects either local files or a proxy's dataset, and rejects file-only
 * options (source options and resource limits) for a dataset.
 */
bool query_command_check_target(const Arguments *arguments, GError **error);
Budget *query_command_create_budget(const Arguments *arguments, GError **error);

/*
 * Parses the source operands of `arguments` into an array of SiteOperand. Fails if `output` would
 * replace an input file.
 */
GArray *query_command_parse_operands(const Arguments *arguments, const Output *output,
                                     GError **error);
