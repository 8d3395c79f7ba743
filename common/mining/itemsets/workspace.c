#include "common/mining/itemsets/workspace.h"

enum { N_UINT32_ARRAYS = 8 };

Workspace *workspace_new(uint32_t n_columns, Budget *budget)
{
    size_t capacity =
        ((size_t)n_columns + GATHER_BATCH_CELLS + 2 * (size_t)KERNEL_PADDING) & ~(size_t)15;
    Workspace *workspace =
        budget_alloc0(budget, 1,
                      sizeof *workspace + 64 +
                          capacity * (sizeof(uint64_t) + N_UINT32_ARRAYS * sizeof(uint32_t)));
    if (workspace == nullptr)
        return nullptr;
    char *end = (char *)(workspace + 1);
    workspace->kernels = kernels_get_active();
    workspace->temporary_arena.budget = budget;
    workspace->bits = (uint64_t *)(end + (-(uintptr_t)end & 63));
    workspace->counts = (uint32_t *)(workspace->bits + capacity);
    workspace->selection.columns = workspace->counts + capacity;
    workspace->selection.counts = workspace->counts + 2 * capacity;
    workspace->row = workspace->counts + 3 * capacity;
    workspace->column_counts = workspace->counts + 4 * capacity;
    workspace->column_map = workspace->counts + 5 * capacity;
    workspace->gathered_cells =
        (GatheredCells){workspace->counts + 6 * capacity, workspace->counts + 7 * capacity, 0};
    return workspace;
}

void workspace_free(Workspace *workspace)
{
    if (workspace != nullptr)
        arena_clear(&workspace->temporary_arena);
    budget_free(workspace);
}
