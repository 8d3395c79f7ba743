#include "common/mining/values/value_lattice.h"

constexpr uint32_t MAX_SUBSET_COUNT = 1 << VALUE_LATTICE_MAX_COLUMNS;

/* Sums for each subset of the candidates, which is represented as a bit mask. */
typedef struct {
    int64_t values[MAX_SUBSET_COUNT];
    uint32_t counts[MAX_SUBSET_COUNT];
    int64_t item_values[VALUE_LATTICE_MAX_COLUMNS][MAX_SUBSET_COUNT];
} Lattice;

typedef struct {
    const ValueProjection *projection;
    uint32_t column;
    ColumnList candidates;
    /* An array for the row indexes of a matrix, or else the column map of a ValueWorkspace. */
    uint32_t *scratch;
    int64_t min_value;
} LatticeInput;

/* Adds each row that contains `input->column` to the subset of the candidates in that row. */
static inline void add_rows(Lattice *lattice, const LatticeInput *input, unsigned dimension_count)
{
    const ValueProjection *projection = input->projection;
    uint32_t column = input->column;
    uint32_t *column_map = input->scratch;
    for (unsigned dimension = 0; dimension < dimension_count; dimension++)
        column_map[input->candidates.columns[dimension]] = dimension + 1;
    for (uint32_t i = projection->occurrence_starts[column];
         i < projection->occurrence_starts[column + 1]; i++) {
        const ValueEntry *occurrence = &projection->entries[projection->occurrences[i]];
        const ValueRow *row = &projection->rows[occurrence->row];
        /* Element zero receives the values of the columns that are not candidates. */
        int64_t values[VALUE_LATTICE_MAX_COLUMNS + 1] = {};
        unsigned subset = 0;
        for (const ValueEntry *entry = occurrence + 1; entry < projection->entries + row->end;
             entry++) {
            values[column_map[entry->column]] = entry->value;
            subset |= 1U << column_map[entry->column];
        }
        subset >>= 1;
        lattice->values[subset] += row->prefix_value + occurrence->value;
        lattice->counts[subset] += row->basket_count;
        for (unsigned dimension = 0; dimension < dimension_count; dimension++)
            lattice->item_values[dimension][subset] += values[dimension + 1];
    }
    for (unsigned dimension = 0; dimension < dimension_count; dimension++)
        column_map[input->candidates.columns[dimension]] = 0;
}

/* Adds each row of `matrix` that contains `column` to the subset of `candidates` in that row. */
[[gnu::always_inline]] static inline void
add_matrix_rows(Lattice *lattice, const LatticeInput *input, unsigned dimension_count)
{
    const ValueMatrix *matrix = input->projection->matrix;
    const int64_t *column_values = value_matrix_get_column(matrix, input->column);
    const int64_t *item_values[VALUE_LATTICE_MAX_COLUMNS];
    unsigned bit_indexes[VALUE_LATTICE_MAX_COLUMNS];
    for (unsigned dimension = 0; dimension < dimension_count; dimension++) {
        item_values[dimension] =
            value_matrix_get_column(matrix, input->candidates.columns[dimension]);
        bit_indexes[dimension] = matrix->bit_indexes[input->candidates.columns[dimension]];
    }
    uint32_t *rows = input->scratch;
    uint32_t row_count = value_matrix_select_rows(matrix, input->column, input->candidates, rows);
    for (uint32_t i = 0; i < row_count; i++) {
        uint32_t row = rows[i];
        unsigned subset = 0;
        for (unsigned dimension = 0; dimension < dimension_count; dimension++)
            subset |= (unsigned)(matrix->masks[row] >> bit_indexes[dimension] & 1) << dimension;
        lattice->values[subset] += matrix->prefix_values[row] + column_values[row];
        lattice->counts[subset] += (uint32_t)matrix->counts[row];
        for (unsigned dimension = 0; dimension < dimension_count; dimension++)
            lattice->item_values[dimension][subset] += item_values[dimension][row];
    }
}

/* Adds the sums of each subset that contains `dimension` to those of the subset without it. */
[[gnu::always_inline]] static inline void fold_dimension(Lattice *lattice, unsigned dimension,
                                                         unsigned subset_count)
{
    unsigned bit = 1U << dimension;
    for (unsigned start = 0; start < subset_count; start += 2 * bit) {
        for (unsigned subset = start; subset < start + bit; subset++) {
            lattice->counts[subset] += lattice->counts[subset + bit];
            lattice->values[subset] += lattice->values[subset + bit];
            lattice->values[subset + bit] += lattice->item_values[dimension][subset + bit];
        }
        for (unsigned lower_dimension = 0; lower_dimension < dimension; lower_dimension++) {
            int64_t *values = lattice->item_values[lower_dimension];
            for (unsigned subset = start; subset < start + bit; subset++)
                values[subset] += values[subset + bit];
        }
    }
}

/* Fills `lattice`, and returns the bit set of the subsets whose value reaches `min_value`. */
[[gnu::always_inline]] static inline uint64_t
evaluate_subsets(Lattice *lattice, const LatticeInput *input, unsigned dimension_count)
{
    unsigned subset_count = 1U << dimension_count;
    memset(lattice->values, 0, subset_count * sizeof(int64_t));
    memset(lattice->counts, 0, subset_count * sizeof(uint32_t));
    for (unsigned dimension = 0; dimension < dimension_count; dimension++)
        memset(lattice->item_values[dimension], 0, subset_count * sizeof(int64_t));
    if (input->projection->matrix != nullptr)
        add_matrix_rows(lattice, input, dimension_count);
    else
        add_rows(lattice, input, dimension_count);
#pragma GCC unroll 6
    for (unsigned i = 1; i <= dimension_count; i++)
        fold_dimension(lattice, dimension_count - i, subset_count);
    uint64_t subsets = 0;
    for (unsigned subset = 1; subset < subset_count; subset++)
        subsets |= (uint64_t)(lattice->values[subset] >= input->min_value) << subset;
    return subsets;
}

/* Calls evaluate_subsets() with a constant `dimension_count`, so that its loops are unrolled. */
static uint64_t dispatch_evaluation(Lattice *lattice, const LatticeInput *input)
{
    switch (input->candidates.length) {
    case 1:
        return evaluate_subsets(lattice, input, 1);
    case 2:
        return evaluate_subsets(lattice, input, 2);
    case 3:
        return evaluate_subsets(lattice, input, 3);
    case 4:
        return evaluate_subsets(lattice, input, 4);
    case 5:
        return evaluate_subsets(lattice, input, 5);
    default:
        return evaluate_subsets(lattice, input, VALUE_LATTICE_MAX_COLUMNS);
    }
}

/* Writes the `subsets` of `lattice`. Extends the prefix of `child` over the adjacent `child.items`.
 */
static void write_subsets(const Lattice *lattice, uint64_t subsets, ValueNode child,
                          ValueWorker *worker)
{
    const ValueSearch *search = worker->search;
    uint32_t items[VALUE_LATTICE_MAX_COLUMNS];
    memcpy(items, child.items, child.column_count * sizeof *items);
    uint32_t *added_items = (uint32_t *)child.items;
    while (subsets != 0) {
        /* The subsets that differ only in their last item share one prefix. */
        unsigned first_subset = (unsigned)__builtin_ctzll(subsets);
        unsigned first_dimension = g_bit_storage(first_subset) - 1;
        unsigned prefix_subset = first_subset ^ 1U << first_dimension;
        Itemset prefix = child.prefix;
        for (unsigned bits = prefix_subset; bits != 0; bits &= bits - 1)
            added_items[prefix.size++ - child.prefix.size] = items[__builtin_ctz(bits)];
        ValuedExtension extensions[VALUE_LATTICE_MAX_COLUMNS];
        uint32_t extension_count = 0;
        for (unsigned dimension = first_dimension; dimension < child.column_count; dimension++) {
            unsigned subset = prefix_subset | 1U << dimension;
            extensions[extension_count] = (ValuedExtension){
                items[dimension], lattice->counts[subset], lattice->values[subset]};
            extension_count +=
                (uint32_t)(subsets >> subset & 1) & (lattice->counts[subset] >= search->min_count);
            subsets &= ~(UINT64_C(1) << subset);
        }
        if (prefix.size + 1 >= search->sizes.min && prefix.size < search->sizes.max)
            value_worker_add_itemsets(worker, prefix, extensions, extension_count);
    }
}

void value_lattice_mine(const ValueNode *node, const ValueProjection *projection, uint32_t column,
                        ColumnList candidates, uint32_t *column_map, ValueWorker *worker)
{
    LatticeInput input = {projection, column, candidates, column_map,
                          value_search_get_minimum(worker->search)};
    if (projection->matrix != nullptr)
        input.scratch =
            arena_alloc(&worker->arena, projection->matrix->row_count, sizeof(uint32_t));
    Lattice lattice;
    uint64_t subsets = input.scratch != nullptr ? dispatch_evaluation(&lattice, &input) : 0;
    ValueNode child;
    if (subsets != 0 && value_node_init_child(&child, node, column, candidates, &worker->arena))
        write_subsets(&lattice, subsets, child, worker);
}
