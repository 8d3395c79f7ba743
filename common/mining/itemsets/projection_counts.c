#include "common/mining/itemsets/projection_counts.h"

#include "common/mining/itemsets/bitmaps.h"

void projection_count_columns(const Projection *projection, uint32_t member, uint32_t width,
                              uint32_t *counts, Workspace *workspace)
{
    const BitMatrix *matrix = bitmaps_get_matrix(projection);
    if (matrix != nullptr) {
        workspace->kernels->count_columns(matrix, member, width, counts);
        return;
    }
    projection->class->select_columns(projection, member, width, 1, workspace);
    memset(counts, 0, width * sizeof *counts);
    for (uint32_t i = 0; i < workspace->selection.length; i++)
        counts[workspace->selection.columns[i]] = workspace->selection.counts[i];
}

uint64_t projection_count_lattice(const Projection *projection, uint32_t member,
                                  const uint32_t *selected_columns, uint32_t n_members,
                                  uint32_t n_witnesses, uint32_t min_count, uint32_t *counts,
                                  Workspace *workspace)
{
    static const uint32_t identity_columns[LATTICE_MAX_ITEMS] = {0, 1, 2, 3, 4, 5};
    const Kernels *kernels = workspace->kernels;
    const BitMatrix *matrix = bitmaps_get_matrix(projection);
    if (matrix != nullptr && n_witnesses == 0)
        return kernels->count_lattice(matrix, member, selected_columns, n_members, min_count,
                                      counts);
    if (projection->class->count_lattice != nullptr)
        return projection->class->count_lattice(projection, member, selected_columns, n_members,
                                                min_count, counts, workspace);

    Arena *arena = &workspace->temporary_arena;
    ArenaMark mark = arena->position;
    ProjectionSpec spec = {selected_columns, n_members + n_witnesses, n_witnesses > 0, false};
    const Projection *child =
        projection->class->project_member(projection, member, &spec, arena, workspace);
    if (child == nullptr)
        return 0;
    matrix = bitmaps_get_matrix(child);
    uint64_t mask =
        kernels->count_lattice(matrix, NO_COLUMN, identity_columns, n_members, min_count, counts);
    for (uint32_t witness = n_members; witness < spec.n_selected_columns; witness++) {
        counts += 1U << n_members;
        kernels->count_lattice(matrix, witness, identity_columns, n_members, min_count, counts);
    }
    arena_rewind(arena, mark);
    return mask;
}
