#include "common/mining/itemsets/fp_mask_tree.h"

enum { COLUMNS_PER_PASS = 16 };

constexpr uint32_t END_OF_LIST = UINT32_MAX;

typedef uint32_t Uint32x4 __attribute__((vector_size(4 * sizeof(uint32_t)), aligned(4), may_alias));
typedef uint64_t Uint64x2 __attribute__((vector_size(2 * sizeof(uint64_t))));

typedef struct {
    Projection projection;
    /* The nodes, by descending column. A node's mask contains only its ancestors. */
    const MaskPath *nodes;
    /* The nodes of a column range from ends[column + 1] to ends[column] (exclusive). */
    uint32_t ends[];
} FpMaskTree;

/* Lane i of element n has all bits set if bit i of n is set. */
static const Uint32x4 lane_masks[16] = {
    {0, 0, 0, 0},     {~0U, 0, 0, 0},     {0, ~0U, 0, 0},     {~0U, ~0U, 0, 0},
    {0, 0, ~0U, 0},   {~0U, 0, ~0U, 0},   {0, ~0U, ~0U, 0},   {~0U, ~0U, ~0U, 0},
    {0, 0, 0, ~0U},   {~0U, 0, 0, ~0U},   {0, ~0U, 0, ~0U},   {~0U, ~0U, 0, ~0U},
    {0, 0, ~0U, ~0U}, {~0U, 0, ~0U, ~0U}, {0, ~0U, ~0U, ~0U}, {~0U, ~0U, ~0U, ~0U},
};

static void select_columns(const Projection *projection, uint32_t member, uint32_t width,
                           uint32_t min_count, Workspace *workspace)
{
    const FpMaskTree *tree = (const FpMaskTree *)projection;
    const MaskPath *end = tree->nodes + tree->ends[member];
    for (uint32_t start = 0; start < width; start += COLUMNS_PER_PASS) {
        Uint32x4 sums[COLUMNS_PER_PASS / 4] = {};
        for (const MaskPath *node = tree->nodes + tree->ends[member + 1]; node < end; node++) {
            uint64_t mask = node->mask >> start;
            for (int v = 0; v < COLUMNS_PER_PASS / 4; v++)
                sums[v] += lane_masks[mask >> 4 * v & 15] & node->count;
        }
        memcpy(workspace->counts + start, sums, sizeof sums);
    }
    Selection *selection = &workspace->selection;
    selection->length = workspace->kernels->select_counts(workspace->counts, width, min_count,
                                                          selection->columns, selection->counts);
}

/*
 * Returns the `*n_paths` paths of the conditional pattern base of `member` as masks of the
 * `n_selected` `selected_columns`, or nullptr if `arena` cannot grow.
 */
static MaskPath *collect_paths(const FpMaskTree *tree, uint32_t member,
                               const uint32_t *selected_columns, uint32_t n_selected,
                               size_t *n_paths, Arena *arena)
{
    const MaskPath *nodes = tree->nodes + tree->ends[member + 1];
    size_t n_nodes = tree->ends[member] - tree->ends[member + 1];
    MaskPath *paths = arena_alloc(arena, n_nodes + 3, sizeof *paths);
    if (paths == nullptr)
        return nullptr;
    for (size_t first = 0; first < n_nodes; first += 4) {
        const MaskPath *group[4];
        for (size_t i = 0; i < 4; i++)
            group[i] = &nodes[MIN(first + i, n_nodes - 1)];
        Uint64x2 sources[2] = {{group[0]->mask, group[1]->mask}, {group[2]->mask, group[3]->mask}};
        Uint64x2 masks[2] = {};
        for (uint32_t j = n_selected; j-- > 0;) {
            for (size_t v = 0; v < 2; v++)
                masks[v] = masks[v] << 1 | (sources[v] >> selected_columns[j] & 1);
        }
        for (size_t i = 0; i < 4; i++)
            paths[first + i] = (MaskPath){masks[i / 2][i % 2], group[i]->count, 0};
    }
    *n_paths = n_nodes;
    return paths;
}

static const Projection *project_member(const Projection *projection, uint32_t member,
                                        const ProjectionSpec *spec, Arena *arena,
                                        Workspace *workspace)
{
    ArenaMark mark = workspace->temporary_arena.position;
    size_t n_paths = 0;
    const MaskPath *paths =
        collect_paths((const FpMaskTree *)projection, member, spec->selected_columns,
                      spec->n_selected_columns, &n_paths, &workspace->temporary_arena);
    const Projection *child =
        paths != nullptr
            ? fp_mask_tree_new(paths, n_paths, spec->n_selected_columns, arena, workspace)
            : nullptr;
    arena_rewind(&workspace->temporary_arena, mark);
    return child;
}

uint64_t mask_paths_count_lattice(const MaskPath *paths, size_t n_paths, uint32_t n_columns,
                                  uint32_t min_count, uint32_t *counts)
{
    /* The two lowest columns vary across lanes; element n selects the subsets of n. */
    static const uint8_t subset_lanes[4] = {0b0001, 0b0011, 0b0101, 0b1111};
    Uint32x4 sums[LATTICE_MAX_SETS / 4];
    size_t n_vectors = (size_t)1 << (n_columns - 2);
    memset(sums, 0, sizeof sums);
    for (const MaskPath *path = paths; n_paths > 0; n_paths--, path++)
        sums[path->mask / 4] += lane_masks[subset_lanes[path->mask % 4]] & path->count;
    for (size_t bit = 1; bit < n_vectors; bit *= 2) {
        for (size_t superset = bit; superset < n_vectors; superset = (superset + 1) | bit)
            sums[superset - bit] += sums[superset];
    }
    uint64_t frequent_mask = 0;
    for (size_t v = 0; v < n_vectors; v++) {
        *(Uint32x4 *)(counts + 4 * v) = sums[v];
        Uint32x4 bits = (Uint32x4)(sums[v] >= min_count) & (Uint32x4){1, 2, 4, 8};
        frequent_mask |= (uint64_t)(bits[0] | bits[1] | bits[2] | bits[3]) << 4 * v;
    }
    return frequent_mask;
}

static uint64_t count_lattice(const Projection *projection, uint32_t member,
                              const uint32_t *selected_columns, uint32_t n_selected,
                              uint32_t min_count, uint32_t *counts, Workspace *workspace)
{
    ArenaMark mark = workspace->temporary_arena.position;
    size_t n_paths = 0;
    const MaskPath *paths = collect_paths((const FpMaskTree *)projection, member, selected_columns,
                                          n_selected, &n_paths, &workspace->temporary_arena);
    uint64_t frequent_mask =
        mask_paths_count_lattice(paths, n_paths, n_selected, min_count, counts);
    arena_rewind(&workspace->temporary_arena, mark);
    return frequent_mask;
}

/*
 * Adds paths[index] to the list of its last column. A path of fewer than two columns contains no
 * pair, so it is added to the list of column 0, which is never read.
 */
static inline void link_path(MaskPath *paths, uint32_t index, uint32_t *list_heads)
{
    uint64_t mask = paths[index].mask;
    int column = (63 - __builtin_clzll(mask | 1)) & -((mask & (mask - 1)) != 0);
    paths[index].next_index = list_heads[column];
    list_heads[column] = index;
}

/*
 * The tree is built from the leaves upwards. Equal paths that end in a column are merged into one
 * node, whose ancestors are then a path that ends in an earlier column.
 */
const Projection *fp_mask_tree_new(const MaskPath *paths, size_t n_paths, uint32_t n_columns,
                                   Arena *arena, Workspace *workspace)
{
    static const ProjectionClass class = {select_columns, project_member,
                                          .count_lattice = count_lattice};
    /* Each path adds at most one node to each column, and a column has at most 2^column nodes. */
    size_t max_nodes = 0;
    for (uint32_t column = 1; column < n_columns; column++)
        max_nodes += MIN(n_paths, UINT64_C(1) << column);
    if (max_nodes > 1 << 16) {
        size_t n_bits = 0;
        for (size_t i = 0; i < n_paths; i++)
            n_bits += (size_t)__builtin_popcountll(paths[i].mask);
        max_nodes = MIN(max_nodes, n_bits);
    }
    /* Columns below `slot_bits` index the table directly, and later columns use hashing. */
    unsigned slot_bits = MIN(g_bit_storage(n_paths) + 2, n_columns);
    size_t slot_mask = ((size_t)1 << slot_bits) - 1;
    Arena *temporary_arena = &workspace->temporary_arena;
    ArenaMark mark = temporary_arena->position;
    uint32_t *slots = arena_alloc(temporary_arena, slot_mask + 1, sizeof *slots);
    /* The input paths, followed by the nodes. */
    MaskPath *entries = arena_alloc(temporary_arena, n_paths + max_nodes + 1, sizeof *entries);
    FpMaskTree *tree = arena_alloc(arena, 1, sizeof *tree + (n_columns + 1) * sizeof *tree->ends);
    if (slots == nullptr || entries == nullptr || tree == nullptr)
        return nullptr;
    memset(slots, 0, (slot_mask + 1) * sizeof *slots);
    uint32_t list_heads[FP_MASK_TREE_MAX_COLUMNS];
    memset(list_heads, 0xff, sizeof list_heads);
    for (uint32_t i = 0; i < n_paths; i++) {
        entries[i] = paths[i];
        link_path(entries, i, list_heads);
    }

    uint32_t n_entries = (uint32_t)n_paths;
    tree->ends[n_columns] = 0;
    for (uint32_t column = n_columns - 1; column > 0; column--) {
        /* A slot below `first_node` was set for a later column, and is therefore empty. */
        uint32_t first_node = n_entries;
        for (uint32_t i = list_heads[column]; i != END_OF_LIST; i = entries[i].next_index) {
            uint64_t ancestors = entries[i].mask ^ UINT64_C(1) << column;
            size_t slot = ancestors;
            if (column > slot_bits) {
                slot = ancestors * 0x9e3779b97f4a7c15 >> (64 - slot_bits);
                while (slots[slot] >= first_node && entries[slots[slot]].mask != ancestors)
                    slot = (slot + 1) & slot_mask;
            }
            uint32_t is_new = slots[slot] < first_node;
            uint32_t node = slots[slot] + ((n_entries - slots[slot]) & -is_new);
            entries[n_entries] = (MaskPath){ancestors, 0, 0};
            entries[node].count += entries[i].count;
            slots[slot] = node;
            n_entries += is_new;
        }
        for (uint32_t node = first_node; node < n_entries; node++)
            link_path(entries, node, list_heads);
        tree->ends[column] = n_entries - (uint32_t)n_paths;
    }
    tree->ends[0] = tree->ends[1];
    MaskPath *nodes = arena_alloc(arena, tree->ends[0], sizeof *nodes);
    if (nodes == nullptr)
        return nullptr;
    tree->projection = (Projection){&class, n_columns};
    tree->nodes = memcpy(nodes, entries + n_paths, tree->ends[0] * sizeof *nodes);
    arena_rewind(temporary_arena, mark);
    return &tree->projection;
}
