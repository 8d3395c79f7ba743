/* client/commands/query/jobs.h: the commands that submit, monitor and fetch a proxy's jobs. */
#pragma once

#include "client/cli/command.h"

/* Submits the validated query in `arguments` as a job, and prints its id. */
bool jobs_submit(const Arguments *arguments, GError **error);

bool jobs_list(const Arguments *arguments, GError **error);

extern const Command job_subcommands[];
