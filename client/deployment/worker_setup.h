/*
 * client/deployment/worker_setup.h: configures the workers of `up --nats`.
 *
 * Each site has a separate pool. A worker has a directory, SITE/worker-N, for its pid file and log,
 * and reads its settings from the site's agent.conf.
 */
#pragma once

#include "client/deployment/placement.h"
#include "common/config/config_file.h"

/* Validates the worker settings of `dataset` as an agent would, without modifying any file. */
bool worker_setup_check(const DeploymentDataset *dataset, GError **error);

/*
 * Removes dataset `name` from the [workers] section of a site's `file`, which the caller saves.
 * Removing the last dataset also removes the workers.
 */
bool worker_setup_remove_dataset(const char *root_directory, const char *site, ConfigFile *file,
                                 const char *name, GError **error);

/*
 * Writes each site's [workers] section and worker directories. Must be called after
 * provision_dataset(). Appends the pid file of each reconfigured daemon to `stale_pid_paths`.
 */
bool worker_setup_write(const char *root_directory, const DeploymentDataset *dataset,
                        const GPtrArray *placements, GPtrArray *stale_pid_paths, GError **error);
