/* client/deployment/node.h: the directory and the process of one daemon of a deployment. */
#pragma once

#include <glib.h>

/*
 * These functions return the path of `file_name`, or of the configuration file, in the directory of
 * `site` under `root_directory`. If `site` is nullptr, they use the proxy's directory. The caller
 * frees the path with g_free().
 */
char *node_build_path(const char *root_directory, const char *site, const char *file_name);
char *node_build_config_path(const char *root_directory, const char *site);

/*
 * Returns the path of `file_name` in the directory of `worker`, or the directory's path if
 * `file_name` is nullptr. Worker directories are subdirectories of `site_directory`, numbered from
 * 1.
 */
char *node_build_worker_path(const char *site_directory, unsigned worker, const char *file_name);
unsigned node_count_workers(const char *site_directory);

typedef struct {
    const char *site; /* The site name, or nullptr for the proxy. */
    unsigned worker;  /* The worker number, or zero for the site's agent. */
} Node;

/*
 * Starts the `nodes` that are not running, and waits until all are ready. If a daemon exits during
 * startup, fails with the last line of its log.
 */
bool nodes_start(const char *root_directory, const GArray *nodes, unsigned *n_started,
                 GError **error);

/*
 * Terminates the processes that lock the pid files in `pid_paths`, with SIGINT and then SIGKILL.
 * Stores the number of processes in `*n_stopped`.
 */
bool nodes_stop(const GPtrArray *pid_paths, unsigned *n_stopped, GError **error);
