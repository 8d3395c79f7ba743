/*
 * common/plugins/plugin_directory.h: the plug-ins that a daemon's administrator has installed.
 *
 * A version consists of the immutable files NAME@VERSION.so and NAME@VERSION.about. The daemon
 * scans the directory for each job, so installation needs no restart.
 */
#pragma once

#include "common/config/settings.h"
#include "common/plugins/plugin.h"

typedef struct {
    char *path;
    uint64_t timeout_s;
} PluginDirectory;

/* The settings of the [plugins] section. */
extern const Setting plugin_settings[];

/*
 * Returns an array of Plugin pointers, sorted by name and then by descending version. If `name` is
 * not nullptr, returns only the versions of that plug-in.
 */
GPtrArray *plugin_directory_list(const PluginDirectory *directory, const char *name);

/* Returns the index of `name` and `version` in a list from plugin_directory_list(), or -1. */
int plugin_list_find(const GPtrArray *plugins, const char *name, const char *version);

/*
 * Returns the installed plug-in with `name` and `version`, with its library already open. Fails
 * with ERROR_BAD_CONFIG, so that a site that lacks the plug-in is never treated as merely
 * unavailable.
 */
Plugin *plugin_directory_find(const PluginDirectory *directory, const char *name,
                              const char *version, GError **error);

/*
 * Returns the summary of `plugin`, followed by one line per parameter. The array is never empty.
 * Free the result with g_strfreev().
 */
GStrv plugin_directory_read_description(const Plugin *plugin);

/*
 * Installs a copy of the library at `library_path`. Earlier versions remain installed, because
 * other daemons may still need those versions.
 */
Plugin *plugin_directory_install(const PluginDirectory *directory, const char *library_path,
                                 GError **error);

/*
 * Removes `plugin` without affecting running jobs. The version string stays reserved, because
 * cached results may refer to that version.
 */
bool plugin_directory_remove(const Plugin *plugin, GError **error);
