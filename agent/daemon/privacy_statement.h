/* agent/daemon/privacy_statement.h: the output of `preview` at a site with differential privacy. */
#pragma once

#include "agent/daemon/agent_config.h"

/*
 * Returns the statement for `requested_dataset`, or for all datasets of `file` if that argument is
 * nullptr. Reads the ledger, but no source. Free the text with g_free().
 */
char *privacy_statement_format(const AgentConfig *config, ConfigFile *file,
                               const char *state_directory, const char *requested_dataset,
                               GError **error);
