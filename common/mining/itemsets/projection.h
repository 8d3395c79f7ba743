/*
 * common/mining/itemsets/projection.h: the baskets that contain the prefix of a prefix class,
 * restricted to its columns.
 *
 * A projection is immutable, so any thread may read it, and it does not reference its parent.
 * Baskets with fewer than two of its columns may be omitted, because the parent has the single-item
 * counts.
 */
#pragma once

#include "common/mining/itemsets/workspace.h"

typedef struct Projection Projection;

/* The columns that a child projection retains, in the child's order. */
typedef struct {
    const uint32_t *selected_columns;
    uint32_t n_selected_columns;
    bool has_witnesses; /* Whether `selected_columns` may include columns after the member. */
    /* Whether the search below the child is likely to be deep; see
     * prefix_class_needs_deep_search(). */
    bool is_deep_search;
} ProjectionSpec;

typedef struct {
    /*
     * Stores in the workspace's selection those of the first `width` columns that occur at least
     * `min_count` times with `member`. `width` is either `member` or the column count. Whether the
     * member itself is selected is unspecified.
     */
    void (*select_columns)(const Projection *projection, uint32_t member, uint32_t width,
                           uint32_t min_count, Workspace *workspace);
    /*
     * Returns the child projection of `member`, allocated in `arena`, or nullptr if the budget is
     * exhausted.
     */
    const Projection *(*project_member)(const Projection *projection, uint32_t member,
                                        const ProjectionSpec *spec, Arena *arena,
                                        Workspace *workspace);
    /*
     * Adds the joint count of columns 0 to j to chain[j], for each j from 1 to `length`
     * (exclusive).
     */
    void (*count_prefixes)(const Projection *projection, uint32_t length, uint32_t *prefix_counts);
    /* Optional. Implements projection_count_lattice() for a search without witnesses. */
    uint64_t (*count_lattice)(const Projection *projection, uint32_t member,
                              const uint32_t *selected_columns, uint32_t n_selected,
                              uint32_t min_count, uint32_t *counts, Workspace *workspace);
    /*
     * Optional. Returns an equivalent of `projection` for `member` and `width` only, which reads
     * the baskets once for both select_columns and project_member. The result is allocated in
     * `arena` and borrows `projection`; it is nullptr if the budget is exhausted.
     */
    const Projection *(*prepare_member)(const Projection *projection, uint32_t member,
                                        uint32_t width, Arena *arena, Workspace *workspace);
} ProjectionClass;

struct Projection {
    const ProjectionClass *class;
    uint32_t n_columns;
};
