/*
 * common/mining/graphs/extension_counter.h: the site side of closure_search.h, which counts every
 * one-edge extension of given patterns.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/mining/graphs/graph_index.h"

/*
 * Handles STEP_COUNT_EXTENSIONS on `index`, which must not be a label projection or mix hierarchy
 * levels. Thread-safe. Sets the error flag of `step` if the step is malformed, and records other
 * errors in `budget`.
 */
void extension_counter_run_step(const GraphIndex *index, const ArcTable *table, ByteReader *step,
                                Buffer *reply, Budget *budget);
