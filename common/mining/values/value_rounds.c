/*
 * The search is depth first over slices of nodes. Each site keeps one slice for each level of the
 * stack, so memory is proportional to the depth of the search, not its width.
 */
#include "common/mining/values/value_rounds.h"

#include "common/mining/values/column_list.h"
#include "common/protocol/sum_vector.h"

constexpr uint32_t MAX_SLICE_TASKS = 1 << 14;
constexpr size_t MAX_SLICE_COLUMNS = 1 << 16;
constexpr size_t MAX_SLICE_ENTRIES = 1 << 25;

/* The limits on a slice are halved at this level, and decrease further below it. */
constexpr uint32_t HALF_SIZE_LEVEL = 16;

/* The creation of one node from the node `parent_index` of the current level. */
typedef struct {
    uint32_t parent_index, column;
    ColumnList retained_columns;
    bool is_scanned; /* Whether the sites propose the retained columns. */
} Task;

typedef struct {
    Round *round;
    ValueWorker *worker;
    uint32_t index;
    const ValueNode *nodes;
    Task *tasks;
    uint32_t task_count;
} SearchLevel;

static void mine_level(SearchLevel level, ValueNode *nodes, uint32_t node_count);

static void pack_task(const Task *task, Buffer *out)
{
    buffer_put_varint(out, task->parent_index);
    buffer_put_varint(out, (uint32_t)(task->column + 1));
}

/* Sets the retained columns of `task` to the union of the sites' next proposals. */
static void merge_proposals(const SearchLevel *level, Task *task, ColumnList *site_lists)
{
    Arena *arena = &level->worker->arena;
    const ValueNode *parent = &level->nodes[task->parent_index];
    uint32_t site_count = level->round->group->n_sites;
    size_t proposal_count = 0;
    for (uint32_t site = 0; site < site_count; site++) {
        site_lists[site] = column_list_unpack(&level->round->readers[site], task->column + 1,
                                              parent->column_count, arena);
        proposal_count += site_lists[site].length;
    }
    ColumnList list = {arena_alloc(arena, proposal_count, sizeof(uint32_t)), 0};
    while (list.columns != nullptr) {
        uint32_t column = VALUE_NO_COLUMN;
        for (uint32_t site = 0; site < site_count; site++)
            column = site_lists[site].length > 0 ? MIN(column, *site_lists[site].columns) : column;
        if (column == VALUE_NO_COLUMN)
            break;
        list.columns[list.length++] = column;
        for (uint32_t site = 0; site < site_count; site++)
            column_list_skip_through(&site_lists[site], column);
    }
    value_node_filter_columns(parent, &list, level->worker->search);
    task->retained_columns = list;
}

static bool request_proposals(const SearchLevel *level)
{
    const Task *end = level->tasks + level->task_count;
    uint32_t scanned_count = 0;
    for (const Task *task = level->tasks; task < end; task++)
        scanned_count += task->is_scanned;
    if (scanned_count == 0)
        return true;
    Buffer *step = round_begin(level->round, STEP_PROPOSE_VALUE_COLUMNS);
    buffer_put_varint(step, level->index);
    buffer_put_varint(step, zigzag_encode(value_search_get_minimum(level->worker->search)));
    buffer_put_varint(step, level->round->group->n_baskets);
    buffer_put_varint(step, scanned_count);
    for (const Task *task = level->tasks; task < end; task++) {
        if (task->is_scanned)
            pack_task(task, step);
    }
    if (!round_run(level->round))
        return false;
    g_autofree ColumnList *site_lists = g_new(ColumnList, level->round->group->n_sites);
    for (Task *task = level->tasks; task < end; task++) {
        if (task->is_scanned)
            merge_proposals(level, task, site_lists);
    }
    return round_check_replies(level->round);
}

/* Creates the nodes of `task_count` `tasks` at the sites, and searches below them. */
static void mine_slice(const SearchLevel *level, const Task *tasks, uint32_t task_count)
{
    Arena *arena = &level->worker->arena;
    ValueNode *children = arena_alloc(arena, task_count, sizeof *children);
    Buffer *step = round_begin(level->round, STEP_PROJECT_VALUES);
    buffer_put_varint(step, level->index);
    buffer_put_varint(step, task_count);
    size_t column_count = 0;
    for (uint32_t i = 0; i < task_count; i++) {
        if (children == nullptr ||
            !value_node_init_child(&children[i], &level->nodes[tasks[i].parent_index],
                                   tasks[i].column, tasks[i].retained_columns, arena))
            return;
        pack_task(&tasks[i], step);
        column_list_pack(tasks[i].retained_columns, step);
        column_count += tasks[i].retained_columns.length;
    }
    budget_auto ColumnTotals *totals =
        (ColumnTotals *)sum_vector_run_round(level->round, column_count * SUMS_PER_COLUMN);
    if (totals == nullptr)
        return;
    for (size_t i = 0, offset = 0; i < task_count; offset += children[i++].column_count)
        children[i].totals = totals + offset;
    mine_level((SearchLevel){level->round, level->worker, .index = level->index + 1}, children,
               task_count);
}

/* Returns the number of the `task_count` `tasks` that fit in one slice, which is at least one. */
static uint32_t get_slice_length(const SearchLevel *level, const Task *tasks, uint32_t task_count)
{
    size_t column_count = 0;
    size_t entry_count = 0;
    size_t weight = HALF_SIZE_LEVEL + level->index;
    uint32_t length = 0;
    while (length < task_count && column_count * weight < MAX_SLICE_COLUMNS * HALF_SIZE_LEVEL &&
           entry_count * weight < MAX_SLICE_ENTRIES * HALF_SIZE_LEVEL) {
        const Task *task = &tasks[length++];
        const ColumnTotals *totals = level->nodes[task->parent_index].totals;
        uint64_t max_count =
            task->column != VALUE_NO_COLUMN ? (uint64_t)totals[task->column].count : UINT32_MAX;
        if (task->retained_columns.length < 32)
            max_count = MIN(max_count, UINT64_C(1) << task->retained_columns.length);
        for (uint32_t i = 0; i < task->retained_columns.length; i++)
            entry_count +=
                MIN((uint64_t)totals[task->retained_columns.columns[i]].count, max_count);
        column_count += task->retained_columns.length;
    }
    return length;
}

/* Runs and removes the tasks of `level`. */
static void run_tasks(SearchLevel *level)
{
    Arena *arena = &level->worker->arena;
    ArenaMark proposal_mark = arena->position;
    uint32_t task_count = 0;
    bool has_proposals = request_proposals(level);
    for (uint32_t i = 0; has_proposals && i < level->task_count; i++) {
        level->tasks[task_count] = level->tasks[i];
        task_count += level->tasks[i].retained_columns.length > 0;
    }
    for (uint32_t start = 0; start < task_count && !budget_is_stopped(arena->budget);) {
        ArenaMark slice_mark = arena->position;
        uint32_t length = get_slice_length(level, level->tasks + start, task_count - start);
        mine_slice(level, level->tasks + start, length);
        arena_rewind(arena, slice_mark);
        start += length;
    }
    arena_rewind(arena, proposal_mark);
    level->task_count = 0;
}

static void add_task(SearchLevel *level, Task task)
{
    level->tasks[level->task_count++] = task;
    if (level->task_count == MAX_SLICE_TASKS)
        run_tasks(level);
}

static void add_subtree_tasks(SearchLevel *level, uint32_t node_index)
{
    const ValueNode *node = &level->nodes[node_index];
    for (uint32_t i = 0; i < node->viable_columns.length; i++) {
        ColumnList candidates = value_node_get_later_columns(node, i);
        /* A proposal would disclose which items occur together at one site of a private dataset. */
        bool is_scanned =
            candidates.length > VALUE_MAX_UNSCANNED_COLUMNS && !level->round->group->is_masked;
        if (value_node_is_expandable(node, i, level->worker->search))
            add_task(level,
                     (Task){node_index, node->viable_columns.columns[i], candidates, is_scanned});
    }
}

static void mine_level(SearchLevel level, ValueNode *nodes, uint32_t node_count)
{
    ValueWorker *worker = level.worker;
    size_t column_count = 0;
    for (uint32_t i = 0; i < node_count; i++)
        column_count += nodes[i].column_count;
    level.nodes = nodes;
    level.tasks = arena_alloc(&worker->arena, MIN(column_count, MAX_SLICE_TASKS), sizeof(Task));
    for (uint32_t i = 0; i < node_count && !budget_is_stopped(worker->arena.budget); i++) {
        if (value_node_select_columns(&nodes[i], worker)) {
            add_task(&level, (Task){i, VALUE_NO_COLUMN, nodes[i].viable_columns, false});
        } else {
            value_node_write_itemsets(&nodes[i], worker);
            add_subtree_tasks(&level, i);
        }
    }
    run_tasks(&level);
}

void value_rounds_mine(ValueSearch *search, ValueNode root, Round *round)
{
    g_auto(ValueWorker) worker = {{.budget = search->budget}, search, 0, 0};
    mine_level((SearchLevel){.round = round, .worker = &worker}, &root, 1);
}
