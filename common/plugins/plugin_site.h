/* common/plugins/plugin_site.h: runs a plug-in's site component for one job. */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/plugins/plugin.h"

typedef struct PluginSite PluginSite;

/* Creates a site component with a copy of `plugin`. No process starts before the first step. */
[[nodiscard]] PluginSite *plugin_site_new(const Plugin *plugin);
void plugin_site_free(PluginSite *site);

/*
 * Handlers for STEP_START_PLUGIN and STEP_QUERY_PLUGIN. Calls must not be concurrent. On failure,
 * each records the error in `budget`, which cancels the job.
 */
void plugin_site_start(PluginSite *site, const Snapshot *snapshot, ByteReader *step,
                       Budget *budget);
void plugin_site_handle_request(PluginSite *site, ByteReader *step, Buffer *reply);
