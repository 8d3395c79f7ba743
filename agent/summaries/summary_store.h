/*
 * agent/summaries/summary_store.h: maintains the summaries of a site's streams, in memory and on
 * disk. Thread-safe.
 */
#pragma once

#include "agent/streams/stream.h"
#include "agent/summaries/snapshot_history.h"
#include "common/mining/sketches/summary.h"

typedef struct SummaryStore SummaryStore;

/*
 * Opens the store and registers it as the observer of `streams`, which must be freed before the
 * store.
 */
[[nodiscard]] SummaryStore *summary_store_open(ConfigFile *file, const char *directory,
                                               Streams *streams, size_t memory_limit_bytes,
                                               GError **error);
void summary_store_free(SummaryStore *summary_store);

SnapshotHistory *summary_store_get_snapshot_history(const SummaryStore *summary_store);

/*
 * Returns the stream named `dataset`. Fails with ERROR_BAD_REQUEST if the dataset is not a stream.
 */
Stream *summary_store_find_stream(const SummaryStore *summary_store, const char *dataset,
                                  GError **error);

/*
 * Copies the item and itemset counters of `stream` to `items` and `itemsets` (optional), after
 * waiting until all acknowledged baskets are summarized. Both counters cover the same baskets, and
 * are nullptr if `budget` is exhausted or cancelled.
 */
void summary_store_copy_counters(SummaryStore *summary_store, Stream *stream, LossyCounter **items,
                                 LossyCounter **itemsets, Budget *budget);
Segment *summary_store_copy_sample(SummaryStore *summary_store, Stream *stream,
                                   uint64_t *n_history_baskets, Budget *budget, GError **error);
