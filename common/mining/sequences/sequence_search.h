/*
 * common/mining/sequences/sequence_search.h: the coordinator's side of a sequential pattern search.
 *
 * Pattern Q is a super-pattern of pattern P if the events of P are subsets of distinct events of Q,
 * in the same order. Under a maximum gap, those events of Q must also be consecutive, because only
 * then does every sequence that supports Q support P. A pattern is closed if no proper
 * super-pattern has the same count, and maximal if no proper super-pattern is frequent. Size and
 * item constraints filter the patterns afterwards.
 */
#pragma once

#include "common/mining/sequences/sequence_sink.h"
#include "common/protocol/round.h"

/*
 * Writes the patterns of `query` to `sink`, and sets the item dictionary, the minimum count and
 * the sequence counts of `result`. With Query.top, `sink` may receive more patterns than the
 * top-ranked ones. With a history, patterns that have an item outside the history before their
 * last event may be omitted. May be called several times for one `group`.
 */
bool sequence_search_run(QueryResult *result, const Query *query, SiteGroup *group,
                         SequenceSink *sink, GError **error);

/*
 * The number of dense column blocks that a search allows the sites; see sequence_index.h. Tests
 * lower it to cover sparse columns with few items.
 */
extern uint32_t sequence_search_max_dense_block_count;
