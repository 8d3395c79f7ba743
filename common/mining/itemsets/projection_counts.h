/* common/mining/itemsets/projection_counts.h: dense counts from a projection of any class. */
#pragma once

#include "common/mining/itemsets/projection.h"

/*
 * Counts how often each of the first `width` columns occurs with `member`. `counts` needs
 * KERNEL_PADDING extra elements.
 */
void projection_count_columns(const Projection *projection, uint32_t member, uint32_t width,
                              uint32_t *counts, Workspace *workspace);

/*
 * Runs Kernels.count_lattice on the first `n_members` (two to six) selected columns, and again with
 * each remaining column, which is a witness. Requires algorithm_supports_lattices() and at most
 * MAX_DENSE_COLUMNS columns in total.
 */
uint64_t projection_count_lattice(const Projection *projection, uint32_t member,
                                  const uint32_t *selected_columns, uint32_t n_members,
                                  uint32_t n_witnesses, uint32_t min_count, uint32_t *counts,
                                  Workspace *workspace);
