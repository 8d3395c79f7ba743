/*
 * common/sources/graph_mapping/case_graphs.h: adds the business cases that pass the graph filter to
 * a segment, one graph per case.
 */
#pragma once

#include "common/dataset/segment.h"
#include "common/sources/graph_mapping/case_classifier.h"

/*
 * Adds the cases in the range [`first_business_case`, `end_business_case`) to `segment`. Threads
 * may call this function concurrently with separate segments.
 */
bool case_graphs_fill_segment(const BusinessCases *business_cases, const uint32_t *classifications,
                              uint32_t first_business_case, uint32_t end_business_case,
                              SegmentBuilder *segment, GError **error);
