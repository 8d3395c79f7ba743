/* common/protocol/describe_round.h: the round that collects a dataset's statistics. */
#pragma once

#include "common/protocol/round.h"
#include "common/query/dataset_statistics.h"

/*
 * Collects the statistics of a dataset. `selected_sites` contains the sites of `group` and the
 * missing sites, for which `open_errors` has an error. `max_listed_items` is the length of the item
 * lists, or zero for the default.
 *
 * Unlike mining, this round fetches the name of every item regardless of its support; the result
 * omits counts below `floor`.
 */
DatasetStatistics *describe_round_run(SiteGroup *group, const GPtrArray *selected_sites,
                                      GError *const *open_errors, uint32_t max_listed_items,
                                      uint32_t floor, GError **error);
