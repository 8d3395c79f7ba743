/* common/mining/itemsets/workspace.h: one thread's scratch memory for counting. */
#pragma once

#include "common/mining/itemsets/kernels.h"
#include "common/mining/itemsets/prefix_class.h"

/*
 * Per-thread scratch arrays, each with capacity for the root's columns plus the kernels' padding.
 */
typedef struct {
    const Kernels *kernels;
    /*
     * The arena for temporary allocations. Each function that allocates from this arena must rewind
     * it.
     */
    Arena temporary_arena;
    Selection selection; /* The output of ProjectionClass.select_columns. */
    uint32_t *counts;
    uint32_t *row;
    GatheredCells gathered_cells;
    uint64_t *bits;
    uint32_t *column_counts; /* Per-column counters. All zero between calls. */
    /* For each selected column, its new index plus one. All entries are zero between calls. */
    uint32_t *column_map;
} Workspace;

[[nodiscard]] Workspace *workspace_new(uint32_t n_columns, Budget *budget);
void workspace_free(Workspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workspace, workspace_free)

static inline void workspace_set_column_map(Workspace *workspace, const uint32_t *selected_columns,
                                            uint32_t n_selected)
{
    for (uint32_t i = 0; i < n_selected; i++)
        workspace->column_map[selected_columns[i]] = i + 1;
}

static inline void workspace_clear_column_map(Workspace *workspace,
                                              const uint32_t *selected_columns, uint32_t n_selected)
{
    for (uint32_t i = 0; i < n_selected; i++)
        workspace->column_map[selected_columns[i]] = 0;
}
