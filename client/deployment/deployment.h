/*
 * client/deployment/deployment.h: a local deployment of a proxy and its agents, stored in one
 * directory.
 */
#pragma once

#include "client/deployment/placement.h"

typedef struct {
    char *url;
    char *client_config_path; /* The path of client.conf. */
    unsigned n_sites;         /* The number of sites in the entire deployment. */
    /* The number of daemons that were started, or restarted for a new dataset. */
    unsigned n_started;
} DeploymentSummary;

void deployment_summary_clear(DeploymentSummary *summary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DeploymentSummary, deployment_summary_clear)

/*
 * Creates `directory` if it is missing, adds or replaces `dataset`, starts the daemons that are not
 * running, and returns when all daemons respond. If `dataset` is nullptr, only starts the daemons.
 * If a source is unreadable, the call fails before any file is changed.
 */
bool deployment_start(const char *directory, const DeploymentDataset *dataset,
                      DeploymentSummary *summary, GError **error);

/*
 * Stops the daemons of `directory`, waits until they exit, and stores the number of stopped daemons
 * in `*n_stopped`. The directory is not removed.
 */
bool deployment_stop(const char *directory, unsigned *n_stopped, GError **error);
