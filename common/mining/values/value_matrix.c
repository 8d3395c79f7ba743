#include "common/mining/values/value_matrix.h"

enum { LANE_COUNT = 4 };

typedef int64_t Lanes
    [[gnu::vector_size(LANE_COUNT * sizeof(int64_t)), gnu::aligned(8), gnu::may_alias]];

ValueMatrix *value_matrix_new(uint32_t row_count, uint32_t column_count, Arena *arena)
{
    constexpr size_t ROW_ATTRIBUTE_COUNT = 3;
    size_t capacity = ((size_t)row_count + LANE_COUNT - 1) / LANE_COUNT * LANE_COUNT;
    size_t array_bytes = (ROW_ATTRIBUTE_COUNT + column_count) * capacity * sizeof(int64_t);
    ValueMatrix *matrix = arena_alloc(arena, 1, sizeof *matrix + array_bytes + column_count);
    if (matrix == nullptr)
        return nullptr;
    int64_t *arrays = memset(matrix + 1, 0, array_bytes);
    *matrix = (ValueMatrix){.masks = (uint64_t *)arrays,
                            .counts = arrays + capacity,
                            .prefix_values = arrays + 2 * capacity,
                            .values = arrays + ROW_ATTRIBUTE_COUNT * capacity,
                            .bit_indexes = (uint8_t *)arrays + array_bytes,
                            .row_count = row_count,
                            .row_capacity = (uint32_t)capacity,
                            .column_count = column_count};
    return matrix;
}

static uint64_t get_column_mask(const ValueMatrix *matrix, ColumnList list)
{
    uint64_t mask = 0;
    for (uint32_t i = 0; i < list.length; i++)
        mask |= UINT64_C(1) << matrix->bit_indexes[list.columns[i]];
    return mask;
}

uint32_t value_matrix_select_rows(const ValueMatrix *matrix, uint32_t column, ColumnList candidates,
                                  uint32_t *rows)
{
    uint64_t required_mask =
        get_column_mask(matrix, (ColumnList){&column, column != VALUE_NO_COLUMN});
    uint64_t candidate_mask = get_column_mask(matrix, candidates);
    const uint64_t *masks = matrix->masks;
    uint32_t selected_count = 0;
    for (uint32_t row = 0, row_count = matrix->row_count; row < row_count; row++) {
        rows[selected_count] = row;
        selected_count +=
            ((~masks[row] & required_mask) == 0) & ((masks[row] & candidate_mask) != 0);
    }
    return selected_count;
}

/*
 * Numbers the distinct masks of the `source_count` rows in `sources`, restricted to
 * `retained_mask`. Stores each row's number in `targets`, and returns the number of masks.
 */
static uint32_t group_equal_rows(const uint64_t *masks, uint64_t retained_mask,
                                 const uint32_t *sources, uint32_t *targets, uint32_t source_count,
                                 uint32_t *hash_table)
{
    constexpr uint64_t HASH_MULTIPLIER = 0x9e3779b97f4a7c15;
    unsigned table_bits = g_bit_storage(source_count) + 1;
    size_t slot_mask = ((size_t)1 << table_bits) - 1;
    memset(hash_table, 0xff, (slot_mask + 1) * sizeof *hash_table);
    uint32_t group_count = 0;
    for (uint32_t i = 0; i < source_count; i++) {
        uint64_t mask = masks[sources[i]] & retained_mask;
        size_t slot = mask * HASH_MULTIPLIER >> (64 - table_bits);
        /* An empty slot resolves to this row, which avoids an unpredictable branch. */
        uint32_t first_index = MIN(hash_table[slot], i);
        while (G_UNLIKELY((masks[sources[first_index]] & retained_mask) != mask)) {
            slot = (slot + 1) & slot_mask;
            first_index = MIN(hash_table[slot], i);
        }
        hash_table[slot] = first_index;
        targets[i] = group_count;
        targets[i] = targets[first_index];
        group_count += first_index == i;
    }
    return group_count;
}

static inline void add_selected_values(int64_t *restrict sums, const int64_t *restrict values,
                                       const uint32_t *sources, const uint32_t *targets,
                                       uint32_t source_count)
{
    for (uint32_t i = 0; i < source_count; i++)
        sums[targets[i]] += values[sources[i]];
}

ValueMatrix *value_matrix_create_child(const ValueMatrix *parent, uint32_t column,
                                       ColumnList retained_columns, uint32_t *scratch, Arena *arena)
{
    uint32_t *sources = scratch;
    uint32_t source_count = value_matrix_select_rows(parent, column, retained_columns, sources);
    uint32_t *targets = sources + source_count;
    uint64_t retained_mask = get_column_mask(parent, retained_columns);
    ValueMatrix *child =
        value_matrix_new(group_equal_rows(parent->masks, retained_mask, sources, targets,
                                          source_count, targets + source_count),
                         retained_columns.length, arena);
    if (child == nullptr)
        return nullptr;
    for (uint32_t i = 0; i < source_count; i++) {
        child->masks[targets[i]] = parent->masks[sources[i]] & retained_mask;
        child->counts[targets[i]] += parent->counts[sources[i]];
        child->prefix_values[targets[i]] += parent->prefix_values[sources[i]];
    }
    if (column != VALUE_NO_COLUMN)
        add_selected_values(child->prefix_values, value_matrix_get_column(parent, column), sources,
                            targets, source_count);
    for (uint32_t i = 0; i < retained_columns.length; i++) {
        child->bit_indexes[i] = parent->bit_indexes[retained_columns.columns[i]];
        add_selected_values(value_matrix_get_column(child, i),
                            value_matrix_get_column(parent, retained_columns.columns[i]), sources,
                            targets, source_count);
    }
    return child;
}

static inline int64_t sum_lanes(const Lanes *lanes)
{
    return (*lanes)[0] + (*lanes)[1] + (*lanes)[2] + (*lanes)[3];
}

/*
 * `bounds` starts as the prefix value of each row, and accumulates its positive values from the
 * last column to the first.
 */
[[gnu::always_inline]] static inline void compute_totals(const ValueMatrix *matrix,
                                                         ColumnTotals *totals, Lanes *bounds)
{
    size_t vector_count = matrix->row_capacity / LANE_COUNT;
    const Lanes *masks = (const Lanes *)matrix->masks;
    const Lanes *counts = (const Lanes *)matrix->counts;
    const Lanes *prefix_values = (const Lanes *)matrix->prefix_values;
    for (uint32_t column = matrix->column_count; column-- > 0;) {
        const Lanes *values = (const Lanes *)value_matrix_get_column(matrix, column);
        uint64_t bit = UINT64_C(1) << matrix->bit_indexes[column];
        int64_t later_bits = (int64_t)(-bit ^ bit);
        Lanes count = {};
        Lanes value = {};
        Lanes subtree_bound = {};
        for (size_t i = 0; i < vector_count; i++) {
            Lanes is_absent = (masks[i] & (int64_t)bit) == 0;
            Lanes bound = bounds[i] + values[i];
            count += counts[i] & ~is_absent;
            value += (prefix_values[i] & ~is_absent) + values[i];
            subtree_bound += bound & (bound > 0) & ~(is_absent | ((masks[i] & later_bits) == 0));
            bounds[i] += values[i] & (values[i] > 0);
        }
        totals[column] =
            (ColumnTotals){sum_lanes(&count), sum_lanes(&value), 0, sum_lanes(&subtree_bound)};
    }
    for (uint32_t column = 0; column < matrix->column_count; column++) {
        int64_t bit = (int64_t)(UINT64_C(1) << matrix->bit_indexes[column]);
        Lanes local_bound = {};
        for (size_t i = 0; i < vector_count; i++)
            local_bound += bounds[i] & (bounds[i] > 0) & ((masks[i] & bit) == bit);
        totals[column].local_bound = sum_lanes(&local_bound);
    }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] static void compute_totals_avx2(const ValueMatrix *matrix,
                                                        ColumnTotals *totals, Lanes *bounds)
{
    compute_totals(matrix, totals, bounds);
}
#endif

bool value_matrix_compute_totals(const ValueMatrix *matrix, ColumnTotals *totals, Arena *arena)
{
    void *bounds = arena_alloc(arena, matrix->row_capacity, sizeof(int64_t));
    if (bounds == nullptr)
        return false;
    memcpy(bounds, matrix->prefix_values, matrix->row_capacity * sizeof(int64_t));
    arena_trim(arena, bounds);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        compute_totals_avx2(matrix, totals, bounds);
        return true;
    }
#endif
    compute_totals(matrix, totals, bounds);
    return true;
}
