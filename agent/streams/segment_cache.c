#include "agent/streams/segment_cache.h"

/* The cache key. The struct has no padding, because keys are compared byte by byte. */
typedef struct [[gnu::packed]] {
    const Stream *stream;
    SequenceRange range;
} SegmentKey;

static void *ref_segment(void *segment)
{
    return segment_ref(segment);
}

static void unref_segment(void *segment)
{
    segment_unref(segment);
}

LruCache *segment_cache_new(size_t max_bytes)
{
    return lru_cache_new(max_bytes, ref_segment, unref_segment);
}

Segment *segment_cache_find(LruCache *cache, const Stream *stream, SequenceRange range)
{
    return lru_cache_find(cache, &(SegmentKey){stream, range}, sizeof(SegmentKey));
}

void segment_cache_put(LruCache *cache, const Stream *stream, SequenceRange range, Segment *segment,
                       size_t size_bytes)
{
    lru_cache_put(cache, &(SegmentKey){stream, range}, sizeof(SegmentKey), segment, size_bytes);
}

static bool is_in_evicted_range(const void *key, [[maybe_unused]] const void *segment,
                                const void *context)
{
    const SegmentKey *cached_key = key;
    const SegmentKey *eviction_key = context;
    return cached_key->stream == eviction_key->stream &&
           cached_key->range.end <= eviction_key->range.end;
}

void segment_cache_evict(LruCache *cache, const Stream *stream, uint64_t end)
{
    lru_cache_remove_matching(cache, is_in_evicted_range, &(SegmentKey){stream, {.end = end}});
}
