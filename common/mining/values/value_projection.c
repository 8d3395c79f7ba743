#include "common/mining/values/value_projection.h"

#include <stdckdint.h>

#include "common/base/sort.h"

constexpr uint32_t MAX_INSERTION_SORT_LENGTH = 24;
/* Up to this size, a projection is allocated from an estimate and trimmed afterwards. */
constexpr size_t MAX_UNCOUNTED_ENTRIES = 1 << 14;
constexpr uint64_t HASH_MULTIPLIER = 0x9e3779b97f4a7c15;

/* The sum and the maximum of the positive values of some entries. */
typedef struct {
    int64_t sum, maximum;
} PositiveValues;

static inline void add_positive_value(PositiveValues *values, int64_t value)
{
    values->sum += MAX(value, 0);
    values->maximum = MAX(values->maximum, value);
}

/* Returns an upper bound on the sum of at most `max_item_count` of `values`. */
static inline int64_t get_sum_bound(PositiveValues values, uint32_t max_item_count)
{
    int64_t product = 0;
    return max_item_count >= VALUE_UNLIMITED_SIZE ||
                   ckd_mul(&product, values.maximum, max_item_count)
               ? values.sum
               : MIN(values.sum, product);
}

bool value_workspace_init(ValueWorkspace *workspace, uint32_t column_count, Budget *budget)
{
    *workspace = (ValueWorkspace){
        .column_map = budget_alloc0(budget, column_count, sizeof *workspace->column_map),
        .bounds = budget_alloc0(budget, column_count, sizeof *workspace->bounds)};
    return !budget_is_stopped(budget);
}

void value_workspace_clear(ValueWorkspace *workspace)
{
    budget_free(workspace->column_map);
    budget_free(workspace->bounds);
    budget_free(workspace->merge_table);
    *workspace = (ValueWorkspace){};
}

static int64_t get_unit_factor(const ValueSource *source, const Segment *segment)
{
    int64_t factor = 0;
    decimal_to_units((Decimal){1, segment->value_scale}, source->scale, &factor);
    return factor;
}

void value_source_add_bounds(const ValueSource *source, int64_t *bounds)
{
    for (size_t part = 0; part < source->snapshot->n_parts; part++) {
        const Segment *segment = source->snapshot->parts[part].segment;
        const uint32_t *items = source->snapshot->parts[part].items;
        int64_t factor = get_unit_factor(source, segment);
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
            uint32_t end = segment->starts[basket + 1];
            int64_t bound = 0;
            for (uint32_t i = segment->starts[basket]; i < end; i++) {
                if (source->columns_by_item[items[segment->entries[i]]] != VALUE_NO_COLUMN)
                    bound += MAX(segment->values[i], 0) * factor;
            }
            for (uint32_t i = segment->starts[basket]; i < end; i++) {
                uint32_t column = source->columns_by_item[items[segment->entries[i]]];
                if (column != VALUE_NO_COLUMN)
                    bounds[column] += bound;
            }
        }
    }
}

/* Allocates a projection whose `entries` are the last allocation in `arena`. */
static ValueProjection *allocate_projection(uint32_t column_count, size_t max_row_count,
                                            size_t max_entry_count, Arena *arena)
{
    size_t totals_bytes = column_count * sizeof(ColumnTotals);
    ValueProjection *projection =
        arena_alloc(arena, 1,
                    sizeof *projection + totals_bytes + max_row_count * sizeof(ValueRow) +
                        (max_entry_count + 1) * sizeof(ValueEntry));
    if (projection == nullptr)
        return nullptr;
    *projection = (ValueProjection){.totals = memset(projection + 1, 0, totals_bytes),
                                    .column_count = column_count};
    projection->rows = (ValueRow *)(projection->totals + column_count);
    projection->entries = (ValueEntry *)(projection->rows + max_row_count);
    return projection;
}

static void compute_totals(ValueProjection *projection)
{
    uint32_t max_added_items = projection->max_added_items;
    const ValueEntry *start = projection->entries;
    for (uint32_t index = 0; index < projection->row_count; index++) {
        ValueRow row = projection->rows[index];
        const ValueEntry *end = projection->entries + row.end;
        PositiveValues suffix = {};
        add_positive_value(&suffix, end[-1].value);
        for (const ValueEntry *entry = end - 1; entry-- > start;) {
            int64_t bound =
                row.prefix_value + entry->value + get_sum_bound(suffix, max_added_items - 1);
            projection->totals[entry->column].subtree_bound += MAX(bound, 0);
            add_positive_value(&suffix, entry->value);
        }
        int64_t row_bound = MAX(row.prefix_value + get_sum_bound(suffix, max_added_items), 0);
        for (; start < end; start++) {
            ColumnTotals *totals = &projection->totals[start->column];
            totals->count += row.basket_count;
            totals->value += row.prefix_value + start->value;
            totals->local_bound += row_bound;
        }
    }
}

static void sort_short_row(ValueEntry *entries, uint32_t length)
{
    for (uint32_t i = 1; i < length; i++) {
        ValueEntry entry = entries[i];
        uint32_t position = i;
        for (; position > 0 && entries[position - 1].column > entry.column; position--)
            entries[position] = entries[position - 1];
        entries[position] = entry;
    }
}

/* Sorts the `length` `entries` through `values` and the zeroed `bitmap`, both indexed by column. */
static void sort_long_row(ValueEntry *entries, uint32_t length, int64_t *values, uint64_t *bitmap)
{
    for (uint32_t i = 0; i < length; i++) {
        values[entries[i].column] = entries[i].value;
        bitmap[entries[i].column / 64] |= UINT64_C(1) << entries[i].column % 64;
    }
    for (uint32_t word = 0, i = 0; i < length; word++) {
        for (; bitmap[word] != 0; bitmap[word] &= bitmap[word] - 1, i++) {
            entries[i].column = 64 * word + (uint32_t)__builtin_ctzll(bitmap[word]);
            entries[i].value = values[entries[i].column];
        }
    }
}

static bool add_root_rows(ValueProjection *root, const ValueSource *source,
                          const SnapshotPart *part, Budget *budget)
{
    budget_auto int64_t *values = budget_alloc(budget, source->column_count, sizeof *values);
    budget_auto uint64_t *bitmap =
        budget_alloc0(budget, source->column_count / 64 + 1, sizeof *bitmap);
    const Segment *segment = part->segment;
    int64_t factor = get_unit_factor(source, segment);
    for (uint32_t basket = 0; basket < segment->n_baskets && !budget_is_stopped(budget); basket++) {
        ValueEntry *entries = root->entries + root->entry_count;
        uint32_t length = 0;
        for (uint32_t i = segment->starts[basket]; i < segment->starts[basket + 1]; i++) {
            uint32_t column = source->columns_by_item[part->items[segment->entries[i]]];
            entries[length] = (ValueEntry){segment->values[i] * factor, column, root->row_count};
            length += column != VALUE_NO_COLUMN;
        }
        if (length > MAX_INSERTION_SORT_LENGTH)
            sort_long_row(entries, length, values, bitmap);
        else
            sort_short_row(entries, length);
        root->entry_count += length;
        if (length > 0)
            root->rows[root->row_count++] = (ValueRow){0, 1, root->entry_count};
    }
    return !budget_is_stopped(budget);
}

ValueProjection *value_projection_create_root(const ValueSource *source, uint32_t max_size,
                                              Arena *arena)
{
    const Snapshot *snapshot = source->snapshot;
    size_t entry_count = 0;
    for (uint32_t item = 0; item < dictionary_get_size(snapshot->items); item++)
        entry_count +=
            source->columns_by_item[item] != VALUE_NO_COLUMN ? snapshot->item_counts[item] : 0;
    ValueProjection *root = allocate_projection(
        source->column_count, MIN(snapshot->n_baskets, entry_count), entry_count, arena);
    if (root == nullptr)
        return nullptr;
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        if (!add_root_rows(root, source, &snapshot->parts[part], arena->budget))
            return nullptr;
    }
    root->max_added_items = max_size;
    compute_totals(root);
    return root;
}

static bool is_dense(const ValueProjection *projection)
{
    constexpr size_t MAX_CELLS_PER_ENTRY = 3;
    return projection->column_count <= VALUE_MATRIX_MAX_COLUMNS &&
           projection->max_added_items >= VALUE_UNLIMITED_SIZE &&
           (size_t)projection->row_count * projection->column_count <=
               MAX_CELLS_PER_ENTRY * projection->entry_count;
}

static bool build_matrix(ValueProjection *projection, Arena *arena)
{
    ValueMatrix *matrix = value_matrix_new(projection->row_count, projection->column_count, arena);
    if (matrix == nullptr)
        return false;
    for (uint32_t column = 0; column < matrix->column_count; column++)
        matrix->bit_indexes[column] = (uint8_t)column;
    for (uint32_t row = 0; row < projection->row_count; row++) {
        matrix->counts[row] = projection->rows[row].basket_count;
        matrix->prefix_values[row] = projection->rows[row].prefix_value;
    }
    for (uint32_t i = 0; i < projection->entry_count; i++) {
        ValueEntry entry = projection->entries[i];
        matrix->masks[entry.row] |= UINT64_C(1) << entry.column;
        value_matrix_get_column(matrix, entry.column)[entry.row] = entry.value;
    }
    projection->matrix = matrix;
    return true;
}

bool value_projection_build_index(ValueProjection *projection, Arena *arena)
{
    if (projection->occurrences != nullptr || projection->matrix != nullptr)
        return true;
    if (is_dense(projection))
        return build_matrix(projection, arena);
    size_t start_count = (size_t)projection->column_count + 2;
    uint32_t *starts = arena_alloc(arena, start_count + projection->entry_count, sizeof *starts);
    if (starts == nullptr)
        return false;
    projection->occurrence_starts = memset(starts, 0, start_count * sizeof *starts);
    projection->occurrences = starts + start_count;
    const ValueEntry *entries = projection->entries;
    uint32_t entry_count = projection->entry_count;
    for (uint32_t i = 0; i < entry_count; i++)
        starts[entries[i].column + 2]++;
    for (size_t i = 2; i < start_count; i++)
        starts[i] += starts[i - 1];
    for (uint32_t i = 0; i < entry_count; i++)
        projection->occurrences[starts[entries[i].column + 1]++] = i;
    return true;
}

/* The state of value_projection_create_child(). */
typedef struct {
    ValueProjection *child;
    const uint32_t *column_map; /* The child's column plus one for each column of the parent. */
    uint32_t *merge_table;      /* An open-addressing hash table of row indexes plus one. */
    unsigned table_bits;
} RowMerger;

/* Adds `row`, whose `length` entries follow those of `child`, to row `index` if they are equal. */
static inline bool merge_if_equal(ValueProjection *child, uint32_t index, ValueRow row,
                                  uint32_t length)
{
    uint32_t start = index > 0 ? child->rows[index - 1].end : 0;
    const ValueEntry *source = child->entries + child->entry_count;
    ValueEntry *target = child->entries + start;
    if (child->rows[index].end - start != length)
        return false;
    for (uint32_t i = 0; i < length; i++) {
        if (source[i].column != target[i].column)
            return false;
    }
    for (uint32_t i = 0; i < length; i++)
        target[i].value += source[i].value;
    child->rows[index].prefix_value += row.prefix_value;
    child->rows[index].basket_count += row.basket_count;
    return true;
}

/* Adds to the child the retained entries of `parent` from offset `start` to the end of `row`. */
static inline void add_child_row(const RowMerger *merger, const ValueProjection *parent,
                                 uint32_t start, ValueRow row)
{
    ValueProjection *child = merger->child;
    ValueEntry *entries = child->entries + child->entry_count;
    uint32_t row_index = child->row_count;
    uint32_t length = 0;
    for (const ValueEntry *entry = parent->entries + start; entry < parent->entries + row.end;
         entry++) {
        uint32_t column_number = merger->column_map[entry->column];
        entries[length] = (ValueEntry){entry->value, column_number - 1, row_index};
        length += column_number != 0;
    }
    if (length == 0)
        return;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < length; i++)
        hash = (hash << 7 | hash >> 57) + entries[i].column + 1;
    size_t slot_mask = ((size_t)1 << merger->table_bits) - 1;
    size_t slot = hash * HASH_MULTIPLIER >> (64 - merger->table_bits);
    for (; merger->merge_table[slot] != 0; slot = (slot + 1) & slot_mask) {
        if (merge_if_equal(child, merger->merge_table[slot] - 1, row, length))
            return;
    }
    row.end = child->entry_count += length;
    child->rows[row_index] = row;
    merger->merge_table[slot] = ++child->row_count;
}

static void add_child_rows(const RowMerger *merger, const ValueProjection *parent, uint32_t column)
{
    if (column == VALUE_NO_COLUMN) {
        for (uint32_t i = 0, start = 0; i < parent->row_count; start = parent->rows[i++].end)
            add_child_row(merger, parent, start, parent->rows[i]);
        return;
    }
    for (uint32_t i = parent->occurrence_starts[column]; i < parent->occurrence_starts[column + 1];
         i++) {
        const ValueEntry *entry = &parent->entries[parent->occurrences[i]];
        ValueRow row = parent->rows[entry->row];
        row.prefix_value += entry->value;
        add_child_row(merger, parent, parent->occurrences[i] + 1, row);
    }
}

/* Returns the number of entries that follow an occurrence of `column` in its row. */
static size_t count_suffix_entries(const ValueProjection *projection, uint32_t column)
{
    size_t entry_count = 0;
    for (uint32_t i = projection->occurrence_starts[column];
         i < projection->occurrence_starts[column + 1]; i++) {
        uint32_t offset = projection->occurrences[i];
        entry_count += projection->rows[projection->entries[offset].row].end - offset - 1;
    }
    return entry_count;
}

static bool reserve_merge_table(ValueWorkspace *workspace, size_t slot_count, Budget *budget)
{
    return slot_count <= workspace->merge_table_capacity ||
           budget_grow(budget, &workspace->merge_table, &workspace->merge_table_capacity,
                       slot_count, sizeof *workspace->merge_table);
}

static ValueProjection *create_dense_child(const ValueMatrix *parent, uint32_t column,
                                           ColumnList retained_columns, ValueWorkspace *workspace,
                                           Arena *arena)
{
    ValueProjection *child = allocate_projection(retained_columns.length, 0, 0, arena);
    if (child == nullptr ||
        !reserve_merge_table(workspace, VALUE_MATRIX_SCRATCH_PER_ROW * (parent->row_count + 1),
                             arena->budget))
        return nullptr;
    child->max_added_items = UINT32_MAX;
    child->matrix =
        value_matrix_create_child(parent, column, retained_columns, workspace->merge_table, arena);
    return child->matrix != nullptr &&
                   value_matrix_compute_totals(child->matrix, child->totals, arena)
               ? child
               : nullptr;
}

ValueProjection *value_projection_create_child(const ValueProjection *parent, uint32_t column,
                                               ColumnList retained_columns,
                                               ValueWorkspace *workspace, Arena *arena)
{
    if (parent->matrix != nullptr)
        return create_dense_child(parent->matrix, column, retained_columns, workspace, arena);
    bool extends_prefix = column != VALUE_NO_COLUMN;
    size_t max_row_count =
        extends_prefix ? parent->occurrence_starts[column + 1] - parent->occurrence_starts[column]
                       : parent->row_count;
    size_t max_entry_count = parent->entry_count;
    if (extends_prefix && max_row_count * retained_columns.length > MAX_UNCOUNTED_ENTRIES)
        max_entry_count = count_suffix_entries(parent, column);
    if (retained_columns.length < 32)
        max_row_count = MIN(max_row_count, (size_t)1 << retained_columns.length);
    max_entry_count = MIN(max_entry_count, (max_row_count + 1) * retained_columns.length);
    RowMerger merger = {
        allocate_projection(retained_columns.length, max_row_count, max_entry_count, arena),
        workspace->column_map, .table_bits = g_bit_storage(max_row_count) + 1};
    size_t slot_count = (size_t)1 << merger.table_bits;
    if (merger.child == nullptr || !reserve_merge_table(workspace, slot_count, arena->budget))
        return nullptr;
    merger.merge_table = memset(workspace->merge_table, 0, slot_count * sizeof(uint32_t));
    for (uint32_t i = 0; i < retained_columns.length; i++)
        workspace->column_map[retained_columns.columns[i]] = i + 1;
    add_child_rows(&merger, parent, column);
    for (uint32_t i = 0; i < retained_columns.length; i++)
        workspace->column_map[retained_columns.columns[i]] = 0;
    arena_trim(arena, merger.child->entries + merger.child->entry_count);
    merger.child->max_added_items = parent->max_added_items - extends_prefix;
    compute_totals(merger.child);
    return merger.child;
}

/* Prefetches the entries and rows of later occurrences, which are scattered in a large projection.
 */
static inline void prefetch_occurrences(const ValueProjection *projection, uint32_t index,
                                        uint32_t end)
{
    constexpr uint32_t PREFETCH_DISTANCE = 6;
    const uint32_t *offsets = projection->occurrences;
    const ValueEntry *entry =
        &projection->entries[offsets[MIN(index + 2 * PREFETCH_DISTANCE, end - 1)]];
    __builtin_prefetch(entry);
    __builtin_prefetch(entry + 4);
    __builtin_prefetch(entry + 8);
    entry = &projection->entries[offsets[MIN(index + PREFETCH_DISTANCE, end - 1)]];
    __builtin_prefetch(&projection->rows[entry->row]);
}

/* Returns the term that the row of `occurrence`, which ends at `end`, adds to a local bound. */
static inline int64_t get_occurrence_bound(const ValueProjection *projection,
                                           const ValueEntry *occurrence, const ValueEntry *end)
{
    PositiveValues suffix = {};
    for (const ValueEntry *entry = occurrence + 1; entry < end; entry++)
        add_positive_value(&suffix, entry->value);
    int64_t bound = projection->rows[occurrence->row].prefix_value + occurrence->value +
                    get_sum_bound(suffix, projection->max_added_items - 1);
    return MAX(bound, 0);
}

/* Zeroes the `bounds` of the columns that occur after `column`. */
static void clear_bounds(const ValueProjection *projection, uint32_t column, int64_t *bounds)
{
    constexpr size_t CLEARED_COLUMNS_PER_OCCURRENCE = 256;
    uint32_t start = projection->occurrence_starts[column];
    uint32_t end = projection->occurrence_starts[column + 1];
    size_t column_count = projection->column_count - column;
    if (column_count < (end - start) * CLEARED_COLUMNS_PER_OCCURRENCE) {
        memset(bounds + column, 0, column_count * sizeof *bounds);
        return;
    }
    for (uint32_t i = start; i < end; i++) {
        uint32_t offset = projection->occurrences[i];
        for (uint32_t row_end = projection->rows[projection->entries[offset].row].end;
             offset < row_end; offset++)
            bounds[projection->entries[offset].column] = 0;
    }
}

ColumnList value_projection_propose_columns(const ValueProjection *projection, uint32_t column,
                                            int64_t min_bound, ValueWorkspace *workspace,
                                            Arena *arena)
{
    uint32_t *columns = arena_alloc(arena, projection->column_count - column, sizeof *columns);
    if (columns == nullptr)
        return (ColumnList){};
    /* A column is proposed when its bound crosses the threshold, so each term must be positive. */
    int64_t threshold = MAX(min_bound, 1);
    int64_t *bounds = workspace->bounds;
    uint32_t length = 0;
    uint32_t end_index = projection->occurrence_starts[column + 1];
    for (uint32_t i = projection->occurrence_starts[column]; i < end_index; i++) {
        prefetch_occurrences(projection, i, end_index);
        const ValueEntry *occurrence = &projection->entries[projection->occurrences[i]];
        const ValueEntry *end = projection->entries + projection->rows[occurrence->row].end;
        int64_t bound = min_bound > 0 ? get_occurrence_bound(projection, occurrence, end) : 1;
        for (const ValueEntry *entry = occurrence + 1; entry < end; entry++) {
            int64_t shortfall = threshold - 1 - bounds[entry->column];
            bounds[entry->column] += bound;
            if (G_UNLIKELY((uint64_t)shortfall < (uint64_t)bound))
                columns[length++] = entry->column;
        }
    }
    clear_bounds(projection, column, bounds);
    sort_uint32_array(columns, length);
    arena_trim(arena, columns + length);
    return (ColumnList){columns, length};
}
