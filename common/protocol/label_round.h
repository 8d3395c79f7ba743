/*
 * common/protocol/label_round.h: the round that assigns each item its most frequent label across
 * all sites.
 */
#pragma once

#include "common/protocol/round.h"
#include "common/query/query_result.h"

/* Returns whether any site of `group` has labels. */
bool label_round_is_available(const SiteGroup *group);

/*
 * Returns labels for the `items` flagged in `is_requested`, or for all items if `is_requested` is
 * nullptr. If no site has labels, returns nullptr without a round. Among equally frequent labels,
 * the lexicographically first is chosen. On failure, records the error in `group->budget`, which
 * cancels the job.
 */
ItemLabels *label_round_run(SiteGroup *group, const Dictionary *items, const bool *is_requested);

/* Fetches the labels of the items of `result`. */
bool label_round_add_result_labels(SiteGroup *group, QueryResult *result, GError **error);
