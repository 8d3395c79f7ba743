/*
 * common/mining/sequences/size_probe.h: the early detection of a frequent pattern that exceeds
 * SEQUENCE_MAX_PATTERN_SIZE.
 *
 * A repetitive sequence has many matches of every prefix of such a pattern, so a search that
 * reaches the limit item by item takes much time and memory. A size probe is a periodic pattern,
 * continued to PATH_CAPACITY items. If the probe is frequent, the search is rejected immediately.
 *
 * In STEP_EXTEND_SEQUENCES, a size probe has no list of blocks, and adds one count to the reply.
 */
#pragma once

#include "common/mining/sequences/sequence_index.h"
#include "common/mining/sequences/sequence_plan.h"

/* Returns whether a search with `plan` tests one of its patterns of `size` items for a period. */
static inline bool size_probe_is_due(const SequencePlan *plan, uint32_t size)
{
    constexpr uint32_t MIN_PERIODIC_SIZE = 4;
    return size >= MIN_PERIODIC_SIZE && (size & (size - 1)) == 0 &&
           plan->max_size > SEQUENCE_MAX_PATTERN_SIZE;
}

/*
 * Continues the first `size` extensions of `path` periodically to PATH_CAPACITY extensions. Returns
 * false, and leaves `path` unchanged, if the second half of those extensions has no period.
 */
bool size_probe_extend_path(Extension *path, uint32_t size);

/*
 * Returns a lower bound on the number of rows of `index` that support the PATH_CAPACITY extensions
 * of `path`. The bound is exact without a maximum gap or span. Each row contributes independently
 * of the other rows, so the sum over sites does not depend on the partitioning.
 */
uint32_t size_probe_count_rows(const SequenceIndex *index, const Extension *path, Budget *budget);
