/* common/mining/sketches/segment_filter.h: copies selected baskets into a new segment. */
#pragma once

#include "common/dataset/snapshot.h"

/*
 * Adds to `builder` the baskets of `source` for which `is_selected` is true, or all baskets if
 * `is_selected` is nullptr. Timestamps are not copied.
 */
bool segment_filter_add(SegmentBuilder *builder, const Segment *source, const bool *is_selected,
                        Budget *budget, GError **error);
