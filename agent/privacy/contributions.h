/*
 * agent/privacy/contributions.h: the protected units' contributions to a candidate list, and their
 * sums with a bounded sensitivity.
 *
 * Let a unit have b baskets, of which m contain a candidate. Its contribution is a vector with the
 * element m for each candidate, or 2m - b if the list is centered, and a last element of b times
 * the list's basket weight. Each sum adds one term per unit, which depends on no other unit.
 */
#pragma once

#include "agent/privacy/unit_table.h"

typedef struct Contributions Contributions;

/*
 * Reads a candidate list (see noisy_steps.h) from `fields`, and matches it against `units`, which
 * must outlive the result. Overwrites `units->squared_norms`, which invalidates earlier results.
 * Fails by setting the error flag of `fields` or by stopping `budget`, whose memory use does not
 * depend on the baskets.
 */
[[nodiscard]] Contributions *contributions_read(ByteReader *fields, UnitTable *units,
                                                Budget *budget);
void contributions_free(Contributions *contributions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Contributions, contributions_free)

/* Returns the number of elements of a contribution. */
size_t contributions_get_length(const Contributions *contributions);

/*
 * For each unit with a nonzero contribution, adds NOISY_WEIGHT_SCALE to the one of the `bin_count`
 * `bins` that covers its squared norm. The last bin has no upper bound.
 */
void contributions_count_norms(const Contributions *contributions, uint64_t *bins,
                               uint32_t bin_count);

/*
 * Stores in `sums` the sum of the contributions modulo 2^64. Each is multiplied by the largest
 * integer weight up to NOISY_WEIGHT_SCALE for which its squared norm is at most
 * noisy_steps_get_squared_sensitivity(`squared_bound`).
 */
void contributions_sum_clipped(Contributions *contributions, uint32_t squared_bound,
                               uint64_t *sums);
