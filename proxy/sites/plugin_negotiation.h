/*
 * proxy/sites/plugin_negotiation.h: lists the plug-ins installed at each site and selects the
 * version for a job.
 */
#pragma once

#include "common/plugins/plugin_directory.h"
#include "proxy/sites/site_registry.h"

typedef struct {
    const SiteClient *site_client;
    GPtrArray *plugins; /* Array of Plugin, without paths; nullptr if the site did not respond. */
    GError *failure;
} SitePlugins;

/*
 * Returns a SitePlugins for each site of `dataset` in `names`, or for all its sites if `names` is
 * empty.
 */
GArray *plugin_negotiation_list_sites(const Dataset *dataset, GStrv names, Budget *budget);

/* Returns whether the site has responded and does not have this version of `plugin`. */
bool site_plugins_is_missing(const SitePlugins *site_plugins, const Plugin *plugin);

/*
 * Returns the plug-in version that `query` specifies, or else the newest version that the proxy and
 * all the query's sites have, so that daemons can be upgraded one at a time. If some sites lack a
 * newer version, sets `note` to a message that lists those sites.
 */
Plugin *plugin_negotiation_select(const PluginDirectory *directory, const Dataset *dataset,
                                  const Query *query, Budget *budget, char **note, GError **error);
