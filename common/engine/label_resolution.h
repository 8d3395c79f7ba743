/* common/engine/label_resolution.h: resolves the display labels in a query to item names. */
#pragma once

#include "common/protocol/round.h"
#include "common/query/miner.h"

/*
 * Replaces each label in `result->query` with the labelled item, as item_labels_resolve()
 * describes. An item whose count is below the floor (minimum cell size) is treated as absent. Sends
 * no request to the sites unless a site has labels and the query names items. Call this function
 * before the query is case-folded or mapped to a hierarchy level.
 */
[[nodiscard]] bool label_resolution_apply(QueryResult *result, SiteGroup *group, Miner *miner,
                                          GError **error);
