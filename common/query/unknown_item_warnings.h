/*
 * common/query/unknown_item_warnings.h: warnings about query items that match nothing in the data.
 */
#pragma once

#include "common/query/miner.h"

/*
 * Returns the items of `query` in lexicographic order, except those in `known_items`, which may be
 * nullptr.
 */
Dictionary *list_query_items(Query *query, const Dictionary *known_items, Budget *budget);

/* Applies item_labels_resolve() to every list of items in `query`. */
[[nodiscard]] bool unknown_item_warnings_resolve_labels(Query *query, const ItemLabels *labels,
                                                        KnownItems known_items, GError **error);

/*
 * Adds a note to `result` about query items that occur in no basket, since a misspelled item would
 * otherwise be indistinguishable from a rare item.
 */
void warn_about_unknown_items(QueryResult *result, Miner *miner);

/* Adds a note on frequent items of `result` that `hierarchy` does not list. */
void warn_about_ungrouped_items(QueryResult *result, const Hierarchy *hierarchy);
