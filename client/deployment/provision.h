/* client/deployment/provision.h: writes the keys and configuration files of a deployment. */
#pragma once

#include "client/deployment/placement.h"
#include "common/config/config_file.h"

/*
 * Creates the files that are missing under `root_directory`, and configures `dataset` at exactly
 * the sites in `placements`. Appends the pid file path of each reconfigured daemon to
 * `stale_pid_paths`.
 */
bool provision_dataset(const char *root_directory, const DeploymentDataset *dataset,
                       const GPtrArray *placements, GPtrArray *stale_pid_paths, GError **error);
