#include "common/mining/itemsets/apriori.h"

typedef struct {
    Projection projection;
    const Projection *baskets;
    uint32_t prefix_length;
    /* The prefix, followed by the columns of the projection, as column numbers of `baskets`. */
    uint32_t columns[];
} AprioriProjection;

/* A node of the prefix tree of the candidates. */
typedef struct PrefixNode {
    struct PrefixNode *first_child, *next_sibling;
    size_t candidate_index; /* The first candidate in the node's subtree. */
    /*
     * The node's own column, followed by the `n_columns` columns that its subtree uses. Both are
     * indexes into the columns of the parent node.
     */
    uint32_t *columns;
    uint32_t n_columns;
} PrefixNode;

typedef struct {
    const AprioriScan *scan;
    Workspace *workspace;
    Arena arena;
    size_t next_index; /* The first candidate that has not been added to a tree. */
} ScanState;

static const Projection *project_member(const Projection *projection, uint32_t member,
                                        const ProjectionSpec *spec, Arena *arena,
                                        [[maybe_unused]] Workspace *workspace)
{
    const AprioriProjection *parent = (const AprioriProjection *)projection;
    uint32_t prefix_length = parent->prefix_length + 1;
    AprioriProjection *child = arena_alloc(
        arena, 1,
        sizeof *child + ((size_t)prefix_length + spec->n_selected_columns) * sizeof(uint32_t));
    if (child == nullptr)
        return nullptr;
    child->projection = (Projection){projection->class, spec->n_selected_columns};
    child->baskets = parent->baskets;
    child->prefix_length = prefix_length;
    const uint32_t *parent_columns = parent->columns + parent->prefix_length;
    memcpy(child->columns, parent->columns, parent->prefix_length * sizeof(uint32_t));
    child->columns[parent->prefix_length] = parent_columns[member];
    for (uint32_t j = 0; j < spec->n_selected_columns; j++)
        child->columns[prefix_length + j] = parent_columns[spec->selected_columns[j]];
    return &child->projection;
}

const Projection *apriori_new_root(const Projection *baskets, Arena *arena)
{
    static const ProjectionClass class = {.project_member = project_member};
    AprioriProjection *root =
        arena_alloc(arena, 1, sizeof *root + baskets->n_columns * sizeof(uint32_t));
    if (root == nullptr)
        return nullptr;
    *root = (AprioriProjection){{&class, baskets->n_columns}, baskets, 0};
    for (uint32_t column = 0; column < baskets->n_columns; column++)
        root->columns[column] = column;
    return &root->projection;
}

static const AprioriProjection *get_candidate(const ScanState *state, size_t index)
{
    return (const AprioriProjection *)state->scan->candidates[index];
}

/* Returns whether the prefix of the next candidate properly extends `depth` columns of `prefix`. */
static bool is_next_in_subtree(const ScanState *state, const uint32_t *prefix, uint32_t depth)
{
    if (state->next_index == state->scan->n_candidates)
        return false;
    const AprioriProjection *candidate = get_candidate(state, state->next_index);
    return candidate->prefix_length > depth &&
           memcmp(candidate->columns, prefix, depth * sizeof *prefix) == 0;
}

/*
 * Sets the columns of `node` to `own_column` and the union of its children's columns, and replaces
 * the children's columns by indexes into that union. Returns false if the budget is exhausted.
 */
static bool merge_child_columns(ScanState *state, PrefixNode *node, uint32_t own_column)
{
    uint32_t *column_map = state->workspace->column_map;
    uint32_t *merged_columns = state->workspace->row;
    uint32_t n_columns = 0;
    for (PrefixNode *child = node->first_child; child != nullptr; child = child->next_sibling) {
        uint32_t *columns = child->columns;
        for (uint32_t j = 0, last = child->n_columns; j <= last; j++) {
            uint32_t column = columns[j];
            uint32_t is_new = column_map[column] == 0;
            merged_columns[n_columns] = column;
            n_columns += is_new;
            column_map[column] |= n_columns & -is_new;
            columns[j] = column_map[column] - 1;
        }
    }
    workspace_clear_column_map(state->workspace, merged_columns, n_columns);
    node->n_columns = n_columns;
    node->columns =
        arena_alloc(&state->arena, (size_t)n_columns + 1 + SELECTED_PADDING, sizeof(uint32_t));
    if (node->columns == nullptr)
        return false;
    node->columns[0] = own_column;
    memcpy(node->columns + 1, merged_columns, n_columns * sizeof(uint32_t));
    return true;
}

/*
 * Builds the subtree of the next candidates that share their first `depth` prefix columns. The
 * columns of the returned node are column numbers of the original baskets. Returns nullptr if the
 * budget is exhausted.
 */
static PrefixNode *build_subtree(ScanState *state, uint32_t depth)
{
    const AprioriProjection *candidate = get_candidate(state, state->next_index);
    PrefixNode *node = arena_alloc(&state->arena, 1, sizeof *node);
    if (node == nullptr)
        return nullptr;
    *node = (PrefixNode){.candidate_index = state->next_index};
    if (candidate->prefix_length == depth) {
        state->next_index++;
        node->n_columns = candidate->projection.n_columns;
        size_t length = (size_t)node->n_columns + 1;
        node->columns = arena_alloc(&state->arena, length + SELECTED_PADDING, sizeof(uint32_t));
        if (node->columns == nullptr)
            return nullptr;
        memcpy(node->columns, candidate->columns + depth - 1, length * sizeof(uint32_t));
        return node;
    }
    PrefixNode **link = &node->first_child;
    do {
        *link = build_subtree(state, depth + 1);
        if (*link == nullptr)
            return nullptr;
        link = &(*link)->next_sibling;
    } while (is_next_in_subtree(state, candidate->columns, depth));
    return merge_child_columns(state, node, candidate->columns[depth - 1]) ? node : nullptr;
}

/*
 * Counts the candidates in the subtree of `node`. `baskets` match the parent of `node`, and
 * `has_later_columns` is whether the subtree may use their columns after that of `node`.
 */
static void scan_subtree(ScanState *state, const PrefixNode *node, const Projection *baskets,
                         bool has_later_columns)
{
    ArenaMark mark = state->arena.position;
    ProjectionSpec spec = {node->columns + 1, node->n_columns, has_later_columns,
                           .is_deep_search = node->first_child != nullptr};
    const Projection *matching_baskets = baskets->class->project_member(
        baskets, node->columns[0], &spec, &state->arena, state->workspace);
    if (matching_baskets != nullptr && node->first_child == nullptr)
        state->scan->count_candidate(state->scan->context, node->candidate_index, matching_baskets);
    for (const PrefixNode *child = node->first_child;
         child != nullptr && matching_baskets != nullptr && !budget_is_stopped(state->arena.budget);
         child = child->next_sibling)
        scan_subtree(state, child, matching_baskets, true);
    arena_rewind(&state->arena, mark);
}

void apriori_scan(const AprioriScan *scan, Workspace *workspace)
{
    ScanState state = {scan, workspace, {.budget = workspace->temporary_arena.budget}, 0};
    while (state.next_index < scan->n_candidates && !budget_is_stopped(state.arena.budget)) {
        const AprioriProjection *candidate = get_candidate(&state, state.next_index);
        if (candidate->prefix_length == 0) {
            scan->count_candidate(scan->context, state.next_index++, candidate->baskets);
            continue;
        }
        const PrefixNode *node = build_subtree(&state, 1);
        if (node == nullptr)
            break;
        scan_subtree(&state, node, candidate->baskets, scan->has_witnesses);
        arena_rewind(&state.arena, (ArenaMark){});
    }
    arena_clear(&state.arena);
}
