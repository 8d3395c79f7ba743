#include "common/mining/itemsets/fp_tree.h"

#include "common/base/sort.h"
#include "common/mining/itemsets/fp_mask_tree.h"

enum { PATHS_PER_BATCH = 32 };

typedef struct {
    Projection projection;
    const FpTreePart *parts;
    size_t n_parts;
} FpTree;

typedef struct {
    uint32_t offset;
    uint32_t length;
    uint32_t shared_length; /* The length of the common prefix with the preceding path. */
} RowSpan;

typedef struct {
    const uint32_t *cells;
    const RowSpan *spans;
    unsigned column_bits, columns_per_key;
} RowSortContext;

static bool get_row_sort_key(const void *context, uint32_t row, uint32_t depth, uint64_t *key)
{
    const RowSortContext *sort = context;
    RowSpan span = sort->spans[row];
    size_t start = (size_t)depth * sort->columns_per_key;
    if (start > span.length)
        return false;
    /* Positions past the end of the row are clamped to ROW_END, which is encoded as zero. */
    const uint32_t *columns = sort->cells + span.offset + 1;
    uint64_t packed_columns = 0;
    for (size_t i = start; i < start + sort->columns_per_key; i++)
        packed_columns = packed_columns << sort->column_bits | (columns[MIN(i, span.length)] + 1);
    *key = packed_columns;
    return true;
}

/*
 * Copies `rows` to `part->paths` in lexicographic order, and merges equal rows. Returns the spans
 * of the `*n_paths` paths, or nullptr if `budget` is exhausted. Free the result with budget_free().
 */
static RowSpan *sort_paths(FpTreePart *part, const Rows *rows, uint32_t n_columns, size_t *n_paths,
                           Budget *budget)
{
    size_t n_rows = 0;
    for (size_t position = 0; position < rows->n_cells; position++)
        n_rows += rows->cells[position] == ROW_END;
    budget_auto RowSpan *row_spans = budget_alloc(budget, n_rows + 1, sizeof *row_spans);
    budget_auto RowSpan *path_spans = budget_alloc(budget, n_rows, sizeof *path_spans);
    if (row_spans == nullptr || path_spans == nullptr)
        return nullptr;
    for (uint32_t position = 0, row = 0, offset = 0; position < rows->n_cells; position++) {
        bool is_row_end = rows->cells[position] == ROW_END;
        row_spans[row] = (RowSpan){offset, position - offset - 1, 0};
        offset = is_row_end ? position + 1 : offset;
        row += is_row_end;
    }
    unsigned column_bits = g_bit_storage(n_columns);
    RowSortContext sort = {rows->cells, row_spans, column_bits, 64 / column_bits};
    budget_auto uint32_t *order =
        sort_compute_permutation(n_rows, get_row_sort_key, &sort, 1, budget);
    if (order == nullptr)
        return nullptr;

    uint32_t *previous_path = nullptr;
    for (size_t i = 0; i < n_rows; i++) {
        __builtin_prefetch(&row_spans[order[MIN(i + 16, n_rows - 1)]]);
        __builtin_prefetch(rows->cells + row_spans[order[MIN(i + 8, n_rows - 1)]].offset);
        RowSpan span = row_spans[order[i]];
        const uint32_t *row = rows->cells + span.offset;
        while (previous_path != nullptr && span.shared_length < span.length &&
               previous_path[span.shared_length + 1] == row[span.shared_length + 1])
            span.shared_length++;
        if (previous_path != nullptr && span.shared_length == span.length) {
            previous_path[0] += row[0];
            continue;
        }
        span.offset = (uint32_t)part->paths.n_cells;
        previous_path =
            memcpy(part->paths.cells + span.offset, row, (span.length + 2) * sizeof *row);
        part->paths.n_cells += span.length + 2;
        path_spans[(*n_paths)++] = span;
    }
    return g_steal_pointer(&path_spans);
}

bool fp_tree_build_part(FpTreePart *part, const Rows *rows, uint32_t n_columns, Arena *arena)
{
    uint32_t *starts = arena_alloc(arena, (size_t)n_columns + 2, sizeof *starts);
    uint32_t *cells = arena_alloc(arena, rows->n_cells + KERNEL_PADDING, sizeof *cells);
    *part = (FpTreePart){{cells, 0}, starts, nullptr};
    if (starts == nullptr || cells == nullptr)
        return false;
    size_t n_paths = 0;
    budget_auto RowSpan *spans = sort_paths(part, rows, n_columns, &n_paths, arena->budget);
    /* For each depth, the index of the node on the current path. */
    budget_auto uint32_t *path_nodes = budget_alloc(arena->budget, n_columns, sizeof *path_nodes);
    if (spans == nullptr || path_nodes == nullptr)
        return false;

    /* The nodes are grouped by a counting sort, with the insertion cursors at column + 1. */
    memset(starts, 0, ((size_t)n_columns + 2) * sizeof *starts);
    for (const RowSpan *span = spans; span < spans + n_paths; span++) {
        for (uint32_t depth = span->shared_length; depth < span->length; depth++)
            starts[cells[span->offset + 1 + depth] + 2]++;
    }
    for (uint32_t column = 0; column < n_columns; column++)
        starts[column + 2] += starts[column + 1];
    FpNode *nodes = part->nodes = arena_alloc(arena, starts[n_columns + 1], sizeof *nodes);
    for (size_t i = 0; nodes != nullptr && i < n_paths; i++) {
        RowSpan span = spans[i];
        const uint32_t *path = cells + span.offset;
        for (uint32_t depth = 0; depth < span.shared_length; depth++)
            nodes[path_nodes[depth]].count += path[0];
        for (uint32_t depth = span.shared_length; depth < span.length; depth++) {
            path_nodes[depth] = starts[path[depth + 1] + 1]++;
            nodes[path_nodes[depth]] = (FpNode){span.offset, path[0]};
        }
    }
    return nodes != nullptr;
}

/*
 * An iterator over the conditional pattern base of `member`, in batches. The base has one path for
 * each node of `member` or, if `includes_subtrees` is true, every path through those nodes.
 */
typedef struct {
    const FpTreePart *part, *end_part;
    uint32_t member;
    bool includes_subtrees;
    uint32_t next_node;
    const uint32_t *next_path;
    uint32_t remaining_count; /* The weight of the current node's paths from `next_path` on. */
    uint32_t n_paths;
    const uint32_t *paths[PATHS_PER_BATCH];
    uint32_t weights[PATHS_PER_BATCH];
} PathIterator;

static void path_iterator_init(PathIterator *iter, const FpTree *tree, uint32_t member,
                               uint32_t width)
{
    *iter = (PathIterator){tree->parts, tree->parts + tree->n_parts, member, width > member,
                           .next_node = tree->parts->starts[member]};
}

/* Fills the next batch of paths. Returns false if no path remains. */
static bool path_iterator_read_batch(PathIterator *iter)
{
    uint32_t n_paths = 0;
    while (n_paths < PATHS_PER_BATCH && iter->part < iter->end_part) {
        const FpTreePart *part = iter->part;
        if (iter->remaining_count == 0) {
            uint32_t end_node = part->starts[iter->member + 1];
            if (iter->next_node == end_node) {
                if (++iter->part < iter->end_part)
                    iter->next_node = iter->part->starts[iter->member];
                continue;
            }
            uint32_t prefetched_node = MIN(iter->next_node + PATHS_PER_BATCH, end_node - 1);
            rows_prefetch(part->paths.cells + part->nodes[prefetched_node].path_offset, 3);
            FpNode node = part->nodes[iter->next_node++];
            iter->next_path = part->paths.cells + node.path_offset;
            iter->remaining_count = node.count;
        }
        uint32_t weight = iter->includes_subtrees ? iter->next_path[0] : iter->remaining_count;
        iter->paths[n_paths] = iter->next_path;
        iter->weights[n_paths++] = weight;
        iter->remaining_count -= weight;
        if (iter->remaining_count > 0)
            iter->next_path = rows_get_next(iter->next_path);
    }
    iter->n_paths = n_paths;
    return n_paths > 0;
}

static void select_columns(const Projection *projection, uint32_t member, uint32_t width,
                           uint32_t min_count, Workspace *workspace)
{
    uint32_t *restrict column_counts = workspace->column_counts;
    GatheredCells *gathered = &workspace->gathered_cells;
    PathIterator iter;
    path_iterator_init(&iter, (const FpTree *)projection, member, width);
    while (path_iterator_read_batch(&iter)) {
        for (uint32_t path = 0; path < iter.n_paths;) {
            path = workspace->kernels->gather_rows(iter.paths, path, iter.n_paths, width, true,
                                                   gathered);
            const uint32_t *cells = gathered->cells;
            const uint32_t *path_indexes = gathered->tags;
            for (size_t i = 0, length = gathered->length; i < length; i++)
                column_counts[cells[i]] += iter.weights[path_indexes[i]];
        }
    }
    Selection *selection = &workspace->selection;
    selection->length = workspace->kernels->select_counts(column_counts, width, min_count,
                                                          selection->columns, selection->counts);
    memset(column_counts, 0, width * sizeof *column_counts);
}

/*
 * Returns the `*n_paths` paths of the conditional pattern base of `member` as masks of the
 * `n_selected` `selected_columns`, or nullptr if the temporary arena cannot grow. The caller must
 * rewind that arena.
 */
static MaskPath *collect_mask_paths(const FpTree *tree, uint32_t member,
                                    const uint32_t *selected_columns, uint32_t n_selected,
                                    size_t *n_paths, Workspace *workspace)
{
    size_t n_nodes = 0;
    for (size_t i = 0; i < tree->n_parts; i++)
        n_nodes += tree->parts[i].starts[member + 1] - tree->parts[i].starts[member];
    MaskPath *paths = arena_alloc(&workspace->temporary_arena, n_nodes, sizeof *paths);
    if (paths == nullptr)
        return nullptr;
    GatheredCells *gathered = &workspace->gathered_cells;
    const uint32_t *column_map = workspace->column_map;
    workspace_set_column_map(workspace, selected_columns, n_selected);
    PathIterator iter;
    path_iterator_init(&iter, tree, member, member);
    for (*n_paths = 0; path_iterator_read_batch(&iter);) {
        /* The cells of one path are adjacent, so each mask is a difference of two running sums. */
        uint64_t end_sums[PATHS_PER_BATCH];
        uint64_t sum = 0;
        uint32_t nonempty_paths = 0;
        for (uint32_t path = 0; path < iter.n_paths;) {
            path = workspace->kernels->gather_rows(iter.paths, path, iter.n_paths, member, true,
                                                   gathered);
            const uint32_t *cells = gathered->cells;
            const uint32_t *path_indexes = gathered->tags;
            for (size_t i = 0, length = gathered->length; i < length; i++) {
                uint32_t position = column_map[cells[i]];
                sum += (uint64_t)(position != 0) << ((position - 1) % 64);
                end_sums[path_indexes[i]] = sum;
                nonempty_paths |= 1U << path_indexes[i];
            }
        }
        for (sum = 0; nonempty_paths != 0; nonempty_paths &= nonempty_paths - 1) {
            int path = __builtin_ctz(nonempty_paths);
            paths[*n_paths] = (MaskPath){end_sums[path] - sum, iter.weights[path], 0};
            *n_paths += end_sums[path] != sum;
            sum = end_sums[path];
        }
    }
    workspace_clear_column_map(workspace, selected_columns, n_selected);
    return paths;
}

/* Appends the conditional pattern base of `member` to `rows`, whose cells the caller must free. */
static bool collect_rows(const FpTree *tree, uint32_t member, const ProjectionSpec *spec,
                         Rows *rows, Workspace *workspace)
{
    uint32_t width =
        prefix_class_get_width(spec->has_witnesses, tree->projection.n_columns, member);
    size_t capacity = 0;
    bool ok = true;
    workspace_set_column_map(workspace, spec->selected_columns, spec->n_selected_columns);
    PathIterator iter;
    path_iterator_init(&iter, tree, member, width);
    while (ok && path_iterator_read_batch(&iter)) {
        ok = budget_grow(workspace->temporary_arena.budget, &rows->cells, &capacity,
                         rows->n_cells + iter.n_paths * ((size_t)spec->n_selected_columns + 2),
                         sizeof *rows->cells);
        for (uint32_t i = 0; ok && i < iter.n_paths; i++)
            rows_append(rows, iter.weights[i],
                        rows_project(iter.paths[i], width, workspace->column_map, workspace->row),
                        workspace);
    }
    workspace_clear_column_map(workspace, spec->selected_columns, spec->n_selected_columns);
    return ok;
}

static const Projection *project_member(const Projection *projection, uint32_t member,
                                        const ProjectionSpec *spec, Arena *arena,
                                        Workspace *workspace)
{
    const FpTree *tree = (const FpTree *)projection;
    uint32_t n_columns = spec->n_selected_columns;
    if (n_columns <= FP_MASK_TREE_MAX_COLUMNS && !spec->has_witnesses) {
        ArenaMark mark = workspace->temporary_arena.position;
        size_t n_paths = 0;
        MaskPath *paths = collect_mask_paths(tree, member, spec->selected_columns, n_columns,
                                             &n_paths, workspace);
        const Projection *child =
            paths != nullptr ? fp_mask_tree_new(paths, n_paths, n_columns, arena, workspace)
                             : nullptr;
        arena_rewind(&workspace->temporary_arena, mark);
        return child;
    }
    Rows rows = {};
    FpTreePart *part = arena_alloc(arena, 1, sizeof *part);
    bool ok = part != nullptr && collect_rows(tree, member, spec, &rows, workspace) &&
              fp_tree_build_part(part, &rows, n_columns, arena);
    budget_free(rows.cells);
    return ok ? fp_tree_new(part, 1, n_columns, arena) : nullptr;
}

static void count_prefixes(const Projection *projection, uint32_t length, uint32_t *prefix_counts)
{
    const FpTree *tree = (const FpTree *)projection;
    for (const FpTreePart *part = tree->parts; part < tree->parts + tree->n_parts; part++) {
        /* If the path 0, 1, ..., j exists, it ends at the first node of column j. */
        for (uint32_t j = 0; j < length && part->starts[j] < part->starts[j + 1]; j++) {
            FpNode node = part->nodes[part->starts[j]];
            const uint32_t *columns = part->paths.cells + node.path_offset + 1;
            uint32_t depth = 0;
            while (columns[depth] < j)
                depth++;
            if (depth < j)
                break;
            prefix_counts[j] += node.count;
        }
    }
}

static uint64_t count_lattice(const Projection *projection, uint32_t member,
                              const uint32_t *selected_columns, uint32_t n_selected,
                              uint32_t min_count, uint32_t *counts, Workspace *workspace)
{
    ArenaMark mark = workspace->temporary_arena.position;
    size_t n_paths = 0;
    const MaskPath *paths = collect_mask_paths((const FpTree *)projection, member, selected_columns,
                                               n_selected, &n_paths, workspace);
    uint64_t frequent_mask =
        mask_paths_count_lattice(paths, n_paths, n_selected, min_count, counts);
    arena_rewind(&workspace->temporary_arena, mark);
    return frequent_mask;
}

const Projection *fp_tree_new(const FpTreePart *parts, size_t n_parts, uint32_t n_columns,
                              Arena *arena)
{
    static const ProjectionClass class = {select_columns, project_member, count_prefixes,
                                          .count_lattice = count_lattice};
    FpTree *tree = arena_alloc(arena, 1, sizeof *tree);
    if (tree == nullptr)
        return nullptr;
    *tree = (FpTree){{&class, n_columns}, parts, n_parts};
    return &tree->projection;
}
