#include "common/mining/values/value_steps.h"

#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "common/mining/values/column_list.h"
#include "common/protocol/sum_vector.h"

/* The limit on the absolute values of all sites together, which keeps every sum representable. */
constexpr int64_t MAX_TOTAL_MAGNITUDE = INT64_MAX - 1;

/* An arena in its own cache line, because each thread allocates at a high rate. */
typedef struct {
    alignas(64) Arena arena;
} ThreadArena;

/* The nodes at one level of the coordinator's search stack. */
typedef struct {
    ThreadArena *arenas;
    unsigned arena_count;
    ValueProjection **nodes;
    uint32_t node_count;
} Level;

typedef struct {
    Snapshot *snapshot;
    ValueSource source; /* The items of STEP_SELECT_VALUE_ITEMS. */
    uint32_t *columns_by_item;
    GPtrArray *levels;
    GPtrArray *spare_levels; /* Discarded levels, whose memory the next levels reuse. */
    ValueWorkspace *workspaces;
    unsigned thread_count;
    Budget *budget;
} ValueSite;

typedef struct {
    const ValueProjection *parent;
    uint32_t column;
    ColumnList list;
} SiteTask;

/* The tasks of one step, which run in parallel. */
typedef struct {
    ValueSite *site;
    SiteTask *tasks;
    Level *level; /* The level that receives the results. */
    int64_t min_bound;
} TaskBatch;

static Level *level_new(const ValueSite *site, uint32_t node_count)
{
    GPtrArray *spare_levels = site->spare_levels;
    Level *level = spare_levels->len > 0
                       ? g_ptr_array_steal_index(spare_levels, spare_levels->len - 1)
                       : g_new0(Level, 1);
    if (level->arenas == nullptr)
        level->arenas =
            g_aligned_alloc0(site->thread_count, sizeof(ThreadArena), alignof(ThreadArena));
    level->arena_count = site->thread_count;
    for (unsigned i = 0; i < level->arena_count; i++) {
        level->arenas[i].arena.budget = site->budget;
        arena_rewind(&level->arenas[i].arena, (ArenaMark){});
    }
    level->nodes = arena_alloc(&level->arenas->arena, node_count, sizeof(ValueProjection *));
    level->node_count = node_count;
    return level;
}

static void level_free(Level *level)
{
    for (unsigned i = 0; i < level->arena_count; i++)
        arena_clear(&level->arenas[i].arena);
    g_aligned_free(level->arenas);
    g_free(level);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Level, level_free)

/* Moves the levels from index `level_count` on to `site->spare_levels`. */
static void truncate_levels(ValueSite *site, uint32_t level_count)
{
    while (site->levels->len > level_count)
        g_ptr_array_add(site->spare_levels,
                        g_ptr_array_steal_index(site->levels, site->levels->len - 1));
}

void value_steps_free_state(void *state)
{
    ValueSite *site = state;
    for (unsigned i = 0; i < site->thread_count; i++)
        value_workspace_clear(&site->workspaces[i]);
    g_aligned_free(site->workspaces);
    g_ptr_array_unref(site->levels);
    g_ptr_array_unref(site->spare_levels);
    budget_free(site->columns_by_item);
    snapshot_unref(site->snapshot);
    g_free(site);
}

const ValueProjection *value_steps_get_root(const void *state)
{
    return ((const Level *)((const ValueSite *)state)->levels->pdata[0])->nodes[0];
}

/* Sets `*scale` to the greatest value scale of `data`. Cancels the job if values are missing. */
static bool find_value_scale(const SiteData *data, unsigned *scale)
{
    for (size_t part = 0; part < data->snapshot->n_parts; part++) {
        const Segment *segment = data->snapshot->parts[part].segment;
        if (segment->values == nullptr && segment->starts[segment->n_baskets] > 0)
            return budget_stop(
                data->budget,
                g_error_new(FEDMINE_ERROR, ERROR_BAD_REQUEST,
                            "the baskets have no values; specify value-column for the source and "
                            "for every upload (streams store no values)"));
        *scale = MAX(*scale, segment->value_scale);
    }
    return true;
}

/* The nonzero elements are random, so that a masked total does not disclose a number of sites. */
static void report_scale(const SiteData *data, Buffer *reply)
{
    unsigned scale = 0;
    if (!find_value_scale(data, &scale))
        return;
    for (unsigned i = 0; i < DECIMAL_MAX_SCALE; i++)
        sum_vector_append(
            reply, i < scale ? (int64_t)((uint64_t)g_random_int() << 32 | g_random_int()) : 0);
}

/* Returns whether the absolute values of `snapshot` at `scale` sum to at most `max_magnitude`. */
static bool is_within_magnitude(const Snapshot *snapshot, unsigned scale, int64_t max_magnitude)
{
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        __int128_t sum = 0;
        for (uint32_t i = 0; i < segment->starts[segment->n_baskets]; i++)
            sum += segment->values[i] < 0 ? -(uint64_t)segment->values[i]
                                          : (uint64_t)segment->values[i];
        int64_t units = 0;
        if (sum > max_magnitude ||
            !decimal_to_units((Decimal){(int64_t)sum, segment->value_scale}, scale, &units) ||
            units > max_magnitude)
            return false;
        max_magnitude -= units;
    }
    return true;
}

static ValueSite *value_site_new(const SiteData *data, const Dictionary *names, unsigned scale)
{
    const Dictionary *items = data->snapshot->items;
    ValueSite *site = g_new(ValueSite, 1);
    *site = (ValueSite){
        .snapshot = snapshot_ref(data->snapshot),
        .columns_by_item = budget_alloc(data->budget, dictionary_get_size(items), sizeof(uint32_t)),
        .levels = g_ptr_array_new_with_free_func((GDestroyNotify)level_free),
        .spare_levels = g_ptr_array_new_with_free_func((GDestroyNotify)level_free),
        .workspaces =
            g_aligned_alloc0(data->n_threads, sizeof(ValueWorkspace), alignof(ValueWorkspace)),
        .thread_count = data->n_threads,
        .budget = data->budget};
    site->source =
        (ValueSource){site->snapshot, scale, site->columns_by_item, dictionary_get_size(names)};
    static_assert(DICTIONARY_NONE == VALUE_NO_COLUMN);
    for (uint32_t item = 0; site->columns_by_item != nullptr && item < dictionary_get_size(items);
         item++)
        site->columns_by_item[item] = dictionary_find(names, dictionary_get_text(items, item),
                                                      dictionary_get_length(items, item));
    for (unsigned i = 0; i < site->thread_count; i++)
        value_workspace_init(&site->workspaces[i], site->source.column_count, data->budget);
    return site;
}

static void select_items(const SiteData *data, void **state, Step *step)
{
    unsigned scale = byte_reader_read_bounded(&step->fields, DECIMAL_MAX_SCALE);
    uint32_t site_count = byte_reader_read_bounded(&step->fields, INT32_MAX);
    g_autoptr(Dictionary) names = dictionary_unpack(&step->fields, step->budget);
    unsigned site_scale = 0;
    if (!find_value_scale(data, &site_scale) || names == nullptr || site_count == 0 ||
        scale < site_scale) {
        byte_reader_set_failed(&step->fields);
        return;
    }
    GError *error = nullptr;
    if (!is_within_magnitude(data->snapshot, scale, MAX_TOTAL_MAGNITUDE / site_count)) {
        decimal_set_overflow_error(&error);
        budget_stop(step->budget, error);
        return;
    }
    g_clear_pointer(state, value_steps_free_state);
    ValueSite *site = *state = value_site_new(data, names, scale);
    budget_auto int64_t *bounds =
        budget_alloc0(step->budget, site->source.column_count, sizeof *bounds);
    if (budget_is_stopped(step->budget))
        return;
    value_source_add_bounds(&site->source, bounds);
    for (uint32_t column = 0; column < site->source.column_count; column++)
        sum_vector_append(step->reply, bounds[column]);
}

static void append_totals(const ValueProjection *projection, Buffer *reply)
{
    uint8_t *cursor = buffer_reserve(reply, (size_t)projection->column_count * SUMS_PER_COLUMN *
                                                VARINT_MAX_BYTES);
    if (cursor == nullptr)
        return;
    for (uint32_t column = 0; column < projection->column_count; column++) {
        const ColumnTotals *totals = &projection->totals[column];
        cursor = varint_encode(cursor, zigzag_encode(totals->count));
        cursor = varint_encode(cursor, zigzag_encode(totals->value));
        cursor = varint_encode(cursor, zigzag_encode(totals->local_bound));
        cursor = varint_encode(cursor, zigzag_encode(totals->subtree_bound));
    }
    buffer_commit(reply, cursor);
}

static void start_search(ValueSite *site, Step *step)
{
    ByteReader *in = &step->fields;
    uint32_t item_count = dictionary_get_size(site->snapshot->items);
    uint32_t max_size = byte_reader_read_bounded(in, UINT32_MAX);
    ValueSource source = site->source;
    budget_auto uint32_t *column_numbers =
        budget_alloc0(step->budget, source.column_count, sizeof *column_numbers);
    budget_auto uint32_t *columns_by_item =
        budget_alloc(step->budget, item_count, sizeof *columns_by_item);
    if (budget_is_stopped(step->budget))
        return;
    for (source.column_count = 0; byte_reader_get_remaining(in) > 0;) {
        uint64_t column = byte_reader_read_varint(in);
        if (column >= site->source.column_count || column_numbers[column] != 0)
            byte_reader_set_failed(in);
        else
            column_numbers[column] = ++source.column_count;
    }
    for (uint32_t item = 0; item < item_count; item++) {
        uint32_t column = site->columns_by_item[item];
        columns_by_item[item] = column != VALUE_NO_COLUMN ? column_numbers[column] - 1 : column;
    }
    source.columns_by_item = columns_by_item;
    truncate_levels(site, 0);
    g_autoptr(Level) level = level_new(site, 1);
    if (in->has_failed || level->nodes == nullptr)
        return;
    ValueProjection *root = level->nodes[0] =
        value_projection_create_root(&source, max_size, &level->arenas->arena);
    if (root == nullptr || !value_projection_build_index(root, &level->arenas->arena))
        return;
    append_totals(root, step->reply);
    g_ptr_array_add(site->levels, g_steal_pointer(&level));
}

/*
 * Reads the tasks on the nodes of `level` into `batch`, with their lists in `arena` if `has_lists`
 * is set. Returns the number of tasks.
 */
static uint32_t read_tasks(TaskBatch *batch, const Level *level, bool has_lists, ByteReader *in,
                           Arena *arena)
{
    uint32_t task_count = byte_reader_read_length(in);
    batch->tasks = arena_alloc(arena, task_count, sizeof *batch->tasks);
    for (uint32_t i = 0; batch->tasks != nullptr && i < task_count && !in->has_failed; i++) {
        uint64_t node = byte_reader_read_varint(in);
        if (node >= level->node_count) {
            byte_reader_set_failed(in);
            break;
        }
        const ValueProjection *parent = level->nodes[node];
        uint32_t first_column = byte_reader_read_bounded(in, parent->column_count);
        batch->tasks[i] = (SiteTask){.parent = parent, .column = first_column - 1};
        if (has_lists)
            batch->tasks[i].list =
                column_list_unpack(in, first_column, parent->column_count, arena);
        else if (first_column == 0 || parent->column_count <= VALUE_MATRIX_MAX_COLUMNS)
            byte_reader_set_failed(in);
    }
    return batch->tasks != nullptr && !in->has_failed ? task_count : 0;
}

static void run_proposal_task(void *context, size_t index, unsigned worker)
{
    const TaskBatch *batch = context;
    SiteTask *task = &batch->tasks[index];
    if (!budget_is_stopped(batch->site->budget))
        task->list = value_projection_propose_columns(task->parent, task->column, batch->min_bound,
                                                      &batch->site->workspaces[worker],
                                                      &batch->level->arenas[worker].arena);
}

/* If every site's bound is below its share of the minimum value, so is the total bound. */
static void propose_columns(ValueSite *site, Step *step)
{
    ByteReader *in = &step->fields;
    const Level *level = site->levels->pdata[byte_reader_read_bounded(in, site->levels->len - 1)];
    int64_t min_value = zigzag_decode(byte_reader_read_varint(in));
    uint32_t total_basket_count = byte_reader_read_bounded(in, INT32_MAX);
    total_basket_count = MAX(MAX(total_basket_count, site->snapshot->n_baskets), 1);
    g_autoptr(Level) scratch_level = level_new(site, 0);
    TaskBatch batch = {
        site, nullptr, scratch_level,
        (int64_t)((__int128_t)MAX(min_value, 0) * site->snapshot->n_baskets / total_basket_count)};
    uint32_t task_count = read_tasks(&batch, level, false, in, &scratch_level->arenas->arena);
    parallel_for(site->thread_count, task_count, run_proposal_task, &batch);
    for (uint32_t i = 0; i < task_count; i++)
        column_list_pack(batch.tasks[i].list, step->reply);
}

static void run_projection_task(void *context, size_t index, unsigned worker)
{
    const TaskBatch *batch = context;
    const SiteTask *task = &batch->tasks[index];
    Arena *arena = &batch->level->arenas[worker].arena;
    if (budget_is_stopped(arena->budget))
        return;
    ValueProjection *child = batch->level->nodes[index] = value_projection_create_child(
        task->parent, task->column, task->list, &batch->site->workspaces[worker], arena);
    if (child != nullptr)
        value_projection_build_index(child, arena);
}

static void project_nodes(ValueSite *site, Step *step)
{
    constexpr uint32_t MIN_TASKS_PER_THREAD = 16;
    uint32_t level_index = byte_reader_read_bounded(&step->fields, site->levels->len - 1);
    truncate_levels(site, level_index + 1);
    g_auto(Arena) task_arena = {.budget = site->budget};
    TaskBatch batch = {.site = site};
    uint32_t task_count =
        read_tasks(&batch, site->levels->pdata[level_index], true, &step->fields, &task_arena);
    g_autoptr(Level) level = batch.level = level_new(site, task_count);
    parallel_for(MIN(site->thread_count, task_count / MIN_TASKS_PER_THREAD + 1), task_count,
                 run_projection_task, &batch);
    if (budget_is_stopped(site->budget))
        return;
    for (uint32_t i = 0; i < task_count; i++)
        append_totals(level->nodes[i], step->reply);
    g_ptr_array_add(site->levels, g_steal_pointer(&level));
}

/*
 * Returns the columns after the first of each of the `itemset_count` `itemsets`. Removes that first
 * column from each itemset, and renumbers the others as indexes in the returned list.
 */
static ColumnList advance_itemsets(ColumnList *itemsets, size_t itemset_count,
                                   uint32_t max_column_count, uint32_t *column_map, Arena *arena)
{
    ColumnList list = {arena_alloc(arena, max_column_count, sizeof(uint32_t)), 0};
    if (list.columns == nullptr)
        return list;
    for (ColumnList *itemset = itemsets; itemset < itemsets + itemset_count; itemset++) {
        *itemset = (ColumnList){itemset->columns + 1, itemset->length - 1};
        for (uint32_t i = 0; i < itemset->length; i++) {
            if (column_map[itemset->columns[i]] == 0)
                list.columns[list.length++] = itemset->columns[i];
            column_map[itemset->columns[i]] = 1;
        }
    }
    sort_uint32_array(list.columns, list.length);
    for (uint32_t i = 0; i < list.length; i++)
        column_map[list.columns[i]] = i;
    for (ColumnList *itemset = itemsets; itemset < itemsets + itemset_count; itemset++) {
        for (uint32_t i = 0; i < itemset->length; i++)
            itemset->columns[i] = column_map[itemset->columns[i]];
    }
    for (uint32_t i = 0; i < list.length; i++)
        column_map[list.columns[i]] = 0;
    return list;
}

/* Appends the value of each of `itemsets`. Adjacent itemsets share the projection of a prefix. */
static void append_itemset_values(ValueProjection *projection, ColumnList *itemsets,
                                  size_t itemset_count, ValueWorkspace *workspace, Arena *arena,
                                  Buffer *reply)
{
    if (projection == nullptr || !value_projection_build_index(projection, arena))
        return;
    for (size_t start = 0, end = 1; start < itemset_count && !budget_is_stopped(arena->budget);
         start = end++) {
        uint32_t column = itemsets[start].columns[0];
        if (itemsets[start].length == 1) {
            sum_vector_append(reply, projection->totals[column].value);
            continue;
        }
        while (end < itemset_count && itemsets[end].length > 1 &&
               itemsets[end].columns[0] == column)
            end++;
        ArenaMark mark = arena->position;
        ColumnList list = advance_itemsets(itemsets + start, end - start, projection->column_count,
                                           workspace->column_map, arena);
        if (list.columns != nullptr)
            append_itemset_values(
                value_projection_create_child(projection, column, list, workspace, arena),
                itemsets + start, end - start, workspace, arena, reply);
        arena_rewind(arena, mark);
    }
}

static void sum_itemset_values(ValueSite *site, Step *step)
{
    ByteReader *in = &step->fields;
    ValueProjection *root = ((Level *)site->levels->pdata[0])->nodes[0];
    g_auto(Arena) arena = {.budget = site->budget};
    uint32_t itemset_count = byte_reader_read_length(in);
    ColumnList *itemsets = arena_alloc(&arena, itemset_count, sizeof *itemsets);
    for (uint32_t i = 0; itemsets != nullptr && i < itemset_count && !in->has_failed; i++) {
        itemsets[i] = column_list_unpack(in, 0, root->column_count, &arena);
        if (itemsets[i].length == 0 || itemsets[i].length > STEP_MAX_ITEMSET_SIZE)
            byte_reader_set_failed(in);
    }
    if (itemsets != nullptr && !in->has_failed)
        append_itemset_values(root, itemsets, itemset_count, site->workspaces, &arena, step->reply);
}

void value_steps_run(SiteData *data, void **state, Step *step)
{
    ValueSite *site = *state;
    if (step->code == STEP_OPEN_VALUES)
        report_scale(data, step->reply);
    else if (step->code == STEP_SELECT_VALUE_ITEMS)
        select_items(data, state, step);
    else if (site != nullptr && step->code == STEP_START_VALUE_SEARCH)
        start_search(site, step);
    else if (site == nullptr || site->levels->len == 0)
        byte_reader_set_failed(&step->fields);
    else if (step->code == STEP_PROPOSE_VALUE_COLUMNS)
        propose_columns(site, step);
    else if (step->code == STEP_PROJECT_VALUES)
        project_nodes(site, step);
    else
        sum_itemset_values(site, step);
}
