/* agent/publication/stream_blocks.h: reads the published blocks of a stream. Thread-safe. */
#pragma once

#include "agent/publication/calendar.h"
#include "agent/publication/publisher.h"
#include "agent/streams/windows.h"

/*
 * Pins the published blocks inside the window of `query`, or all published blocks if `query` is
 * nullptr. For a time range, a note on the snapshot states the range that the blocks cover.
 */
[[nodiscard]] bool stream_blocks_pin(const PublishRequest *request, Stream *stream,
                                     const Query *query, Budget *budget, SourcePin *pin,
                                     GError **error);

/*
 * Fills in `publication`, and sets `item_count` to the number of distinct items in the published
 * blocks.
 */
[[nodiscard]] bool stream_blocks_count_items(const PublishRequest *request, Stream *stream,
                                             Budget *budget, StreamPublication *publication,
                                             uint64_t *item_count, GError **error);

/*
 * Fills in `state` with the values that may be disclosed to clients: `retained` is the published
 * range, `newest_us` is the end of the newest block, the counters are rounded down to multiples of
 * the block size, and `bytes` is zero.
 */
[[nodiscard]] bool stream_blocks_get_state(const PublishRequest *request, Stream *stream,
                                           Budget *budget, StreamState *state, GError **error);

/*
 * Aggregates like stream_aggregate(), but over the published blocks inside the window of `query`.
 * Each block is assigned to the period in which the block starts. Fails with ERROR_FORBIDDEN if a
 * row would cover only part of a block: when grouping by key, or when a block has the field in
 * fewer than `floor` events. If `query` has a time range, sets `covered_interval` to the span of
 * the selected blocks.
 */
[[nodiscard]] bool stream_blocks_aggregate(const PublishRequest *request, Stream *stream,
                                           const Query *query, const AggregateSpec *spec,
                                           Aggregate *aggregate, TimeInterval *covered_interval,
                                           Budget *budget, GError **error);
