/*
 * client/commands/scripts/script_arguments.h: parses and formats script names and parameters for
 * the command line.
 */
#pragma once

#include "client/cli/session.h"

/*
 * Checks that `arguments` has exactly one operand, then opens `session` and begins the first RPC
 * call. `operand_description` describes the expected operand in the error message.
 */
bool script_arguments_start_session(Session *session, const Arguments *arguments,
                                    const char *operand_description, GError **error);

/*
 * Parses `argument`, which is NAME or NAME.lua, into `*name`, whose memory `soap` owns. If
 * `version` is not nullptr, an @N suffix is accepted and stored in `*version`.
 */
bool script_arguments_parse_name(struct soap *soap, const char *argument, char **name,
                                 LONG64 **version, GError **error);

/*
 * Parses each --param NAME=VALUE option into an element of `*parameters`, whose memory `soap` owns.
 */
bool script_arguments_parse_parameters(struct soap *soap, const Arguments *arguments,
                                       struct fm__Setting **parameters, int *n_parameters,
                                       GError **error);

/* Appends one cell to `table` that lists `parameters` as NAME=VALUE pairs. */
void script_arguments_add_parameters(DataTable *table, const struct fm__Setting *parameters,
                                     int n_parameters);

/* Fails with ERROR_PROTOCOL if the response field `field` is nullptr. */
bool script_arguments_require_field(const void *field, GError **error);
