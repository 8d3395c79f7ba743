/*
 * The listed itemsets determine which branches of the standard depth-first search are visited:
 * itemsets with the same least frequent items share a projection, which retains only the columns
 * that those itemsets still need.
 */
#include "common/mining/itemsets/support_counter.h"

#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "common/mining/itemsets/root_projection.h"

/*
 * State for counting a list. The items of each itemset are converted to columns in descending
 * order, and renumbered at each level.
 */
typedef struct {
    Itemset *itemsets;
    uint32_t n_columns;
    const Projection *root;
    uint32_t *order;
    /* Offset in `order` of each run of itemsets with the same first column. */
    size_t *group_starts;
    Budget *budget;
    Workspace *workspaces[PARALLEL_MAX_THREADS];
    Arena arenas[PARALLEL_MAX_THREADS];
} SupportCounter;

static uint32_t *get_columns(const SupportCounter *counter, size_t position)
{
    return (uint32_t *)counter->itemsets[counter->order[position]].items;
}

static size_t find_group_end(const SupportCounter *counter, size_t first_index, size_t end_index,
                             uint32_t depth)
{
    size_t end = first_index + 1;
    while (end < end_index && counter->itemsets[counter->order[end]].size > depth &&
           get_columns(counter, end)[depth] == get_columns(counter, first_index)[depth])
        end++;
    return end;
}

/* Counts the itemsets that have exactly one column after the member. */
static void count_pairs(const SupportCounter *counter, size_t first_index, size_t end_index,
                        uint32_t depth, const Projection *projection, Workspace *workspace)
{
    const Selection *selection = nullptr;
    uint32_t position = 0;
    for (size_t i = first_index; i < end_index; i++) {
        Itemset *set = &counter->itemsets[counter->order[i]];
        if (set->size != depth + 2)
            continue;
        if (selection == nullptr) {
            projection->class->select_columns(projection, set->items[depth], set->items[depth], 1,
                                              workspace);
            selection = &workspace->selection;
        }
        while (position < selection->length && selection->columns[position] < set->items[depth + 1])
            position++;
        if (position < selection->length && selection->columns[position] == set->items[depth + 1])
            set->count = selection->counts[position];
    }
}

/*
 * Returns the columns needed by the itemsets that have more than one column after index `depth`,
 * and renumbers the columns of those itemsets accordingly.
 */
static uint32_t *select_needed_columns(const SupportCounter *counter, size_t first_index,
                                       size_t end_index, uint32_t depth, uint32_t *n_selected,
                                       unsigned worker)
{
    Workspace *workspace = counter->workspaces[worker];
    *n_selected = 0;
    for (size_t i = first_index; i < end_index; i++) {
        const Itemset *set = &counter->itemsets[counter->order[i]];
        for (uint32_t j = set->size; set->size > depth + 2 && --j > depth;) {
            workspace->row[*n_selected] = set->items[j];
            *n_selected += workspace->column_map[set->items[j]] == 0;
            workspace->column_map[set->items[j]] = 1;
        }
    }
    /*
     * The columns of a single itemset, the common case at deep levels, are already in ascending
     * order.
     */
    if (end_index - first_index > 1)
        sort_uint32_array(workspace->row, *n_selected);
    workspace_set_column_map(workspace, workspace->row, *n_selected);
    for (size_t i = first_index; i < end_index; i++) {
        uint32_t size = counter->itemsets[counter->order[i]].size;
        uint32_t *columns = get_columns(counter, i);
        for (uint32_t j = depth + 1; size > depth + 2 && j < size; j++)
            columns[j] = workspace->column_map[columns[j]] - 1;
    }
    workspace_clear_column_map(workspace, workspace->row, *n_selected);
    uint32_t *selected_columns =
        arena_alloc((Arena *)&counter->arenas[worker], *n_selected + SELECTED_PADDING,
                    sizeof *selected_columns);
    return selected_columns != nullptr
               ? memcpy(selected_columns, workspace->row, *n_selected * sizeof *selected_columns)
               : nullptr;
}

/*
 * Counts the itemsets from `first_index` to `end_index` (exclusive), which have identical columns
 * up to and including index `depth`.
 */
static void count_itemset_group(SupportCounter *counter, size_t first_index, size_t end_index,
                                uint32_t depth, const Projection *projection, unsigned worker)
{
    Workspace *workspace = counter->workspaces[worker];
    Arena *arena = &counter->arenas[worker];
    ArenaMark mark = arena->position;
    uint32_t member = get_columns(counter, first_index)[depth];
    count_pairs(counter, first_index, end_index, depth, projection, workspace);
    ProjectionSpec spec = {0};
    spec.selected_columns = select_needed_columns(counter, first_index, end_index, depth,
                                                  &spec.n_selected_columns, worker);
    const Projection *child =
        spec.selected_columns != nullptr && spec.n_selected_columns > 0
            ? projection->class->project_member(projection, member, &spec, arena, workspace)
            : nullptr;
    /*
     * Only the itemsets of more than `depth` + 2 items were renumbered, so remove the already
     * counted itemsets from the range.
     */
    size_t n_unfinished_itemsets = 0;
    for (size_t i = first_index; child != nullptr && i < end_index; i++) {
        if (counter->itemsets[counter->order[i]].size > depth + 2)
            counter->order[first_index + n_unfinished_itemsets++] = counter->order[i];
    }
    for (size_t start = first_index;
         start < first_index + n_unfinished_itemsets && !budget_is_stopped(counter->budget);) {
        size_t end = find_group_end(counter, start, first_index + n_unfinished_itemsets, depth + 1);
        count_itemset_group(counter, start, end, depth + 1, child, worker);
        start = end;
    }
    arena_rewind(arena, mark);
}

static void count_top_level_group(void *context, size_t group, unsigned worker)
{
    SupportCounter *counter = context;
    if (counter->workspaces[worker] == nullptr) {
        counter->workspaces[worker] = workspace_new(counter->n_columns, counter->budget);
        counter->arenas[worker].budget = counter->budget;
    }
    if (!budget_is_stopped(counter->budget))
        count_itemset_group(counter, counter->group_starts[group], counter->group_starts[group + 1],
                            0, counter->root, worker);
}

static bool get_frequency_key(const void *counts, uint32_t item, uint32_t depth, uint64_t *key)
{
    *key = ~((const uint32_t *)counts)[item];
    return depth == 0;
}

static bool get_column_sort_key(const void *context, uint32_t set, uint32_t depth, uint64_t *key)
{
    const SupportCounter *counter = context;
    return itemset_get_text_key(&counter->itemsets[set], &(Itemset){0}, counter->n_columns, depth,
                                key);
}

/*
 * Returns the snapshot's item id for each column. Itemsets whose count is already known get size
 * zero.
 */
static uint32_t *assign_item_columns(const Snapshot *snapshot, const uint32_t *ids, uint32_t n_ids,
                                     ItemsetList *list, uint32_t *n_columns)
{
    Budget *budget = list->arena.budget;
    budget_auto uint32_t *item_keys = budget_alloc0(budget, n_ids, sizeof *item_keys);
    for (Itemset *set = list->sets; item_keys != nullptr && set < list->sets + list->length;
         set++) {
        bool has_known_items = true;
        for (uint32_t j = 0; j < set->size; j++)
            has_known_items &= ids[set->items[j]] != DICTIONARY_NONE;
        set->count =
            has_known_items && set->size == 1 ? snapshot->item_counts[ids[set->items[0]]] : 0;
        set->size = has_known_items && set->size > 1 ? set->size : 0;
        for (uint32_t j = 0; j < set->size; j++)
            item_keys[set->items[j]] = snapshot->item_counts[ids[set->items[j]]] + 1;
    }
    uint32_t *columns = item_keys != nullptr ? sort_compute_permutation(n_ids, get_frequency_key,
                                                                        item_keys, 1, budget)
                                             : nullptr;
    if (columns == nullptr)
        return nullptr;
    for (*n_columns = 0; *n_columns < n_ids && item_keys[columns[*n_columns]] > 0; ++*n_columns) {
        item_keys[columns[*n_columns]] = *n_columns;
        columns[*n_columns] = ids[columns[*n_columns]];
    }
    for (Itemset *set = list->sets; set < list->sets + list->length; set++) {
        uint32_t *items = (uint32_t *)set->items;
        for (uint32_t j = 0; j < set->size; j++)
            items[j] = ~item_keys[items[j]];
        sort_uint32_array(items, set->size);
        for (uint32_t j = 0; j < set->size; j++)
            items[j] = ~items[j];
    }
    return columns;
}

bool support_counter_count(const Snapshot *snapshot, const uint32_t *ids, uint32_t n_ids,
                           ItemsetList *list, unsigned n_threads)
{
    Budget *budget = list->arena.budget;
    if (list->length == 0)
        return true;
    g_autofree SupportCounter *counter = g_new0(SupportCounter, 1);
    budget_auto uint32_t *columns =
        assign_item_columns(snapshot, ids, n_ids, list, &counter->n_columns);
    if (columns == nullptr || counter->n_columns == 0)
        return columns != nullptr;
    counter->itemsets = list->sets;
    counter->budget = budget;
    g_autoptr(RootProjection) root = root_projection_new(
        snapshot, &(RootRequest){.columns = columns, .n_columns = counter->n_columns}, n_threads,
        budget);
    budget_auto uint32_t *order =
        sort_compute_permutation(list->length, get_column_sort_key, counter, n_threads, budget);
    budget_auto size_t *group_starts =
        budget_alloc(budget, (size_t)counter->n_columns + 1, sizeof *group_starts);
    if (root == nullptr || order == nullptr || group_starts == nullptr)
        return false;
    counter->root = root->projection;
    counter->order = order;
    counter->group_starts = group_starts;

    size_t n_groups = 0;
    for (group_starts[0] = 0; list->sets[order[group_starts[0]]].size == 0;)
        group_starts[0]++;
    for (; group_starts[n_groups] < list->length; n_groups++)
        group_starts[n_groups + 1] =
            find_group_end(counter, group_starts[n_groups], list->length, 0);
    parallel_for(n_threads, n_groups, count_top_level_group, counter);
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        workspace_free(counter->workspaces[worker]);
        arena_clear(&counter->arenas[worker]);
    }
    return !budget_is_stopped(budget);
}
