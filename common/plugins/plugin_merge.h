/*
 * common/plugins/plugin_merge.h: runs a plug-in's merge component, and relays the component's
 * requests to the sites.
 */
#pragma once

#include "common/plugins/plugin.h"
#include "common/protocol/round.h"
#include "common/query/query_result.h"

/*
 * Runs `plugin` on the sites in `group`, and stores the ranked itemsets and their scores in
 * `result`.
 */
bool plugin_merge_run(QueryResult *result, SiteGroup *group, const Plugin *plugin, GError **error);
