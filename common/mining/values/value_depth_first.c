#include "common/mining/values/value_depth_first.h"

#include "common/base/parallel.h"
#include "common/mining/values/value_lattice.h"

/* The top levels are expanded serially until there are this many subtrees for each thread. */
constexpr size_t MIN_SUBTREES_PER_THREAD = 32;
constexpr unsigned MAX_SERIAL_LEVELS = 8;

typedef struct {
    ValueNode node;
    ValueProjection *projection;
} LocalNode;

typedef struct {
    ValueWorker base;
    ValueWorkspace workspace;
} LocalWorker;

/* The subtree of element `index` of the viable columns of `parent`. */
typedef struct {
    const LocalNode *parent;
    uint32_t index;
} Subtree;

typedef struct {
    Subtree *subtrees;
    size_t length, capacity;
    LocalWorker *workers;
} SubtreeList;

static bool project_node(LocalNode *child, LocalNode parent, uint32_t column,
                         ColumnList retained_columns, LocalWorker *worker)
{
    Arena *arena = &worker->base.arena;
    if (!value_node_init_child(&child->node, &parent.node, column, retained_columns, arena))
        return false;
    child->projection = value_projection_create_child(parent.projection, column, retained_columns,
                                                      &worker->workspace, arena);
    child->node.totals = child->projection != nullptr ? child->projection->totals : nullptr;
    return child->projection != nullptr;
}

/* Prunes the columns of `node` and writes its itemsets. Returns whether it has any subtree. */
static bool evaluate_node(LocalNode *node, LocalWorker *worker)
{
    while (value_node_select_columns(&node->node, &worker->base)) {
        if (!project_node(node, *node, VALUE_NO_COLUMN, node->node.viable_columns, worker))
            return false;
    }
    value_node_write_itemsets(&node->node, &worker->base);
    for (uint32_t i = 0; i < node->node.viable_columns.length; i++) {
        if (value_node_is_expandable(&node->node, i, worker->base.search))
            return value_projection_build_index(node->projection, &worker->base.arena);
    }
    return false;
}

/* Creates and evaluates the root `child` of `subtree`. Returns whether `child` has any subtree. */
static bool expand_subtree(Subtree subtree, LocalNode *child, LocalWorker *worker)
{
    const ValueSearch *search = worker->base.search;
    const ValueNode *parent = &subtree.parent->node;
    if (!value_node_is_expandable(parent, subtree.index, search) ||
        budget_is_stopped(search->budget))
        return false;
    uint32_t column = parent->viable_columns.columns[subtree.index];
    ColumnList candidates = value_node_get_later_columns(parent, subtree.index);
    if (candidates.length > VALUE_MAX_UNSCANNED_COLUMNS) {
        candidates = value_projection_propose_columns(subtree.parent->projection, column,
                                                      value_search_get_minimum(search),
                                                      &worker->workspace, &worker->base.arena);
        value_node_filter_columns(parent, &candidates, search);
    }
    if (candidates.length == 0)
        return false;
    if (candidates.length <= VALUE_LATTICE_MAX_COLUMNS &&
        parent->prefix.size + 1 >= search->required_count) {
        value_lattice_mine(parent, subtree.parent->projection, column, candidates,
                           worker->workspace.column_map, &worker->base);
        return false;
    }
    return project_node(child, *subtree.parent, column, candidates, worker) &&
           evaluate_node(child, worker);
}

static void mine_subtree(Subtree subtree, LocalWorker *worker)
{
    ArenaMark mark = worker->base.arena.position;
    LocalNode child;
    if (expand_subtree(subtree, &child, worker)) {
        for (uint32_t i = 0; i < child.node.viable_columns.length; i++)
            mine_subtree((Subtree){&child, i}, worker);
    }
    arena_rewind(&worker->base.arena, mark);
}

static void run_subtree_task(void *context, size_t index, unsigned worker)
{
    const SubtreeList *list = context;
    mine_subtree(list->subtrees[index], &list->workers[worker]);
}

static void append_subtrees(SubtreeList *list, const LocalNode *node, const ValueSearch *search)
{
    for (uint32_t i = 0; i < node->node.viable_columns.length; i++) {
        if (value_node_is_expandable(&node->node, i, search) &&
            budget_grow(search->budget, &list->subtrees, &list->capacity, list->length + 1,
                        sizeof *list->subtrees))
            list->subtrees[list->length++] = (Subtree){node, i};
    }
}

/* Replaces each subtree of `list` with the subtrees of its root. */
static void split_subtrees(SubtreeList *list)
{
    LocalWorker *worker = list->workers;
    budget_auto Subtree *subtrees = list->subtrees;
    size_t subtree_count = list->length;
    *list = (SubtreeList){.workers = list->workers};
    for (size_t i = 0; i < subtree_count; i++) {
        LocalNode *child = arena_alloc(&worker->base.arena, 1, sizeof *child);
        if (child != nullptr && expand_subtree(subtrees[i], child, worker))
            append_subtrees(list, child, worker->base.search);
    }
}

void value_depth_first_mine(ValueSearch *search, ValueNode root, const ValueProjection *projection)
{
    unsigned thread_count = search->thread_count;
    SubtreeList list = {
        .workers = g_aligned_alloc0(thread_count, sizeof(LocalWorker), alignof(LocalWorker))};
    for (unsigned i = 0; i < thread_count; i++) {
        list.workers[i].base = (ValueWorker){{.budget = search->budget}, search, i, 0};
        value_workspace_init(&list.workers[i].workspace, root.column_count, search->budget);
    }
    ValueProjection root_projection = *projection;
    LocalNode root_node = {root, &root_projection};
    if (!budget_is_stopped(search->budget) && evaluate_node(&root_node, list.workers))
        append_subtrees(&list, &root_node, search);
    for (unsigned level = 0; thread_count > 1 && level < MAX_SERIAL_LEVELS &&
                             list.length < MIN_SUBTREES_PER_THREAD * thread_count;
         level++)
        split_subtrees(&list);
    parallel_for(thread_count, list.length, run_subtree_task, &list);
    for (unsigned i = 0; i < thread_count; i++) {
        value_worker_clear(&list.workers[i].base);
        value_workspace_clear(&list.workers[i].workspace);
    }
    g_aligned_free(list.workers);
    budget_free(list.subtrees);
}
