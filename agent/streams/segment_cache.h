/*
 * agent/streams/segment_cache.h: an LRU cache of stream batches, decoded as segments for counting.
 */
#pragma once

#include "agent/streams/stream.h"
#include "common/base/lru_cache.h"

/* Returns a cache keyed by stream and sequence range. Free it with lru_cache_free(). */
[[nodiscard]] LruCache *segment_cache_new(size_t max_bytes);

/* Returns a new reference to the cached segment, or nullptr on a miss. */
Segment *segment_cache_find(LruCache *cache, const Stream *stream, SequenceRange range);

/*
 * Adds a reference to `segment`, and evicts the least recently used segments to stay within the
 * size limit.
 */
void segment_cache_put(LruCache *cache, const Stream *stream, SequenceRange range, Segment *segment,
                       size_t size_bytes);

/* Evicts the segments of `stream` whose range ends at or before `end`. */
void segment_cache_evict(LruCache *cache, const Stream *stream, uint64_t end);
