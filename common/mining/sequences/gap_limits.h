/* common/mining/sequences/gap_limits.h: the gap and span constraints, as sent to the sites. */
#pragma once

#include "common/base/buffer.h"
#include "common/query/query.h"

/* A distance whose fields are zero is unconstrained. */
typedef struct {
    EventDistance min_gap, max_gap, max_span;
} GapLimits;

static inline bool gap_limits_is_distance_set(EventDistance distance)
{
    return distance.event_count > 0 || distance.duration_s > 0;
}

static inline bool gap_limits_are_set(const GapLimits *limits)
{
    return gap_limits_is_distance_set(limits->min_gap) ||
           gap_limits_is_distance_set(limits->max_gap) ||
           gap_limits_is_distance_set(limits->max_span);
}

static inline void gap_limits_pack(const GapLimits *limits, Buffer *out)
{
    const EventDistance distances[] = {limits->min_gap, limits->max_gap, limits->max_span};
    for (size_t i = 0; i < G_N_ELEMENTS(distances); i++) {
        buffer_put_varint(out, distances[i].event_count);
        buffer_put_varint(out, distances[i].duration_s);
    }
}

static inline GapLimits gap_limits_unpack(ByteReader *in)
{
    EventDistance distances[3];
    for (size_t i = 0; i < G_N_ELEMENTS(distances); i++) {
        distances[i].event_count = byte_reader_read_bounded(in, UINT32_MAX);
        distances[i].duration_s =
            byte_reader_read_bounded(in, distances[i].event_count > 0 ? 0 : UINT32_MAX);
    }
    return (GapLimits){distances[0], distances[1], distances[2]};
}
