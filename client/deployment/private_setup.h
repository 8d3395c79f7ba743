/*
 * client/deployment/private_setup.h: generates the masking keys, member list and item catalog for
 * `fedmine up --private`.
 */
#pragma once

#include "client/deployment/placement.h"

/*
 * Rejects a private dataset with fewer than GROUP_MIN_MEMBERS sites or without items, and rejects
 * the replacement of a private dataset by a non-private dataset, and a site with both exact and
 * differentially private datasets.
 */
bool private_setup_check(const char *root_directory, const DeploymentDataset *dataset,
                         const GPtrArray *placements, GError **error);

/*
 * Writes each site's masking key, member list and item catalog. Must be called after
 * provision_dataset(). Appends the pid file path of each reconfigured daemon to `stale_pid_paths`.
 */
bool private_setup_write(const char *root_directory, const DeploymentDataset *dataset,
                         const GPtrArray *placements, GPtrArray *stale_pid_paths, GError **error);
