/*
 * agent/privacy/masks.h: pairwise masks, which cancel in the sum over all sites.
 *
 * Each pair of sites derives the same ChaCha20 keystream from its shared secret; one site adds it
 * and the other subtracts it. This is the scheme of Bonawitz et al. (2017) without dropout
 * recovery, so all sites must participate.
 */
#pragma once

#include "agent/privacy/aggregation_group.h"
#include "common/protocol/count_vector.h"

/*
 * Appends `counts` to `reply` as a masked vector. Masks cancel only if all members pass the same
 * `mask_context`, which must never be reused. On failure, records the error in `counts->budget`,
 * which cancels the job, and appends no counts.
 */
void masks_apply(const AggregationGroup *group, const Digest *mask_context,
                 const CountVector *counts, unsigned width, Buffer *reply);

/*
 * Adds the masks of `mask_context` to the `length` little-endian `values`, like masks_apply(). If
 * `group` has no members, the values are unchanged. On failure, they must not be disclosed.
 */
[[nodiscard]] bool masks_apply_64_bit(const AggregationGroup *group, const Digest *mask_context,
                                      uint64_t *values, size_t length, GError **error);
