/*
 * common/engine/federation.h: executes a query on several sites, with the same result as on the
 * pooled data.
 */
#pragma once

#include "common/protocol/site.h"
#include "common/query/dataset_statistics.h"
#include "common/query/miner.h"

typedef struct Federation Federation;

/*
 * Concurrently opens the entries of `sites` (borrowed, unopened Site pointers) that `query`
 * selects. If a site cannot be opened, the call fails with an error attributed to that site, unless
 * the query sets allow-missing. `query` and `budget` must outlive the federation.
 */
[[nodiscard]] Federation *federation_open(const GPtrArray *sites, const Query *query,
                                          Budget *budget, GError **error);
void federation_free(Federation *federation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Federation, federation_free)

/*
 * Returns the sites that the query selects. Site.state is unset for a site that could not be
 * opened.
 */
const GPtrArray *federation_get_sites(const Federation *federation);
Miner *federation_get_miner(Federation *federation);

/* Returns the group of open sites, for callers that run request rounds directly. */
struct SiteGroup *federation_get_group(Federation *federation);

/* Returns a result for `query` with the site metadata filled in and no patterns. */
QueryResult *federation_create_result(const Federation *federation, const Query *query);

/* Checks that the open sites use the same bins for each attribute column; see shared_bins.h. */
bool federation_check_bins(const Federation *federation, GError **error);

/* Returns the highest minimum cell size among the open sites; see floor.h. */
uint32_t federation_get_floor(const Federation *federation);

/*
 * Fetches the display labels of the items of the unfinished `result`. On failure, records the error
 * in the federation's budget, which cancels the job.
 */
bool federation_label_items(Federation *federation, QueryResult *result);

/*
 * Executes the federation's query. `hierarchy` is the dataset's item hierarchy, or nullptr. If
 * `stream` is set and the patterns need no post-processing, each pattern is written to `stream`
 * when found, and the result contains no patterns.
 */
QueryResult *federation_execute(Federation *federation, const Hierarchy *hierarchy,
                                TreeSink *stream, GError **error);

/* Computes the dataset's statistics, without mining patterns. */
DatasetStatistics *federation_describe(Federation *federation, GError **error);
