/*
 * client/commands/knowledge/knowledge_client.h: sends a request to the proxy's knowledge base, or
 * runs it on a container file.
 */
#pragma once

#include "client/cli/command.h"
#include "client/cli/output.h"
#include "common/knowledge/reply.h"

/*
 * Runs `request` on the --container file if that option is set, and otherwise at the proxy. A
 * modification rewrites the entire file.
 */
bool knowledge_client_run(const Arguments *arguments, Request *request, Budget *budget,
                          Reply *reply, GError **error);

/*
 * Saves a ranked `result` in the --container file or at the proxy. Returns "PATH@N", which the
 * caller frees with g_free().
 */
char *knowledge_client_save(const Arguments *arguments, const QueryResult *result, const char *user,
                            const SaveTarget *save_target, GError **error);

/* Fails if --output would replace the --container file. */
bool knowledge_client_check_output(const Arguments *arguments, const Output *output,
                                   GError **error);

/* Appends the contents of `path` to `buffer`; "-" selects standard input. */
bool knowledge_client_read_file(const char *path, Buffer *buffer, GError **error);
