#include "common/sources/row_cleaner.h"

#include "common/sources/cell_evidence.h"

struct RowCleaner {
    const TablePlan *plan;
    Budget *budget;
    uint8_t *native_types;
    Cell *cells;
    size_t cells_capacity;
    GString **previous_values; /* The latest value of each column that is filled down. */
};

RowCleaner *row_cleaner_new(const TablePlan *plan, Budget *budget)
{
    if (!table_plan_changes_cells(plan))
        return nullptr;
    RowCleaner cleaner = {.plan = plan,
                          .budget = budget,
                          .native_types = table_plan_get_native_types(plan),
                          .previous_values = g_new0(GString *, plan->n_columns)};
    for (size_t column = 0; plan->filled_columns != nullptr && column < plan->n_columns; column++)
        cleaner.previous_values[column] =
            plan->filled_columns[column] ? g_string_new(nullptr) : nullptr;
    return g_memdup2(&cleaner, sizeof cleaner);
}

void row_cleaner_free(RowCleaner *cleaner)
{
    if (cleaner == nullptr)
        return;
    for (size_t column = 0; column < cleaner->plan->n_columns; column++) {
        if (cleaner->previous_values[column] != nullptr)
            g_string_free(cleaner->previous_values[column], true);
    }
    g_free(cleaner->previous_values);
    g_free(cleaner->native_types);
    budget_free(cleaner->cells);
    g_free(cleaner);
}

static void fill_down(RowCleaner *cleaner, Row row)
{
    const TablePlan *plan = cleaner->plan;
    bool has_blank_id = false;
    for (size_t i = 0; i < plan->n_basket_columns; i++)
        has_blank_id |= row_get_cell(row, plan->basket_columns[i]).length == 0;
    for (size_t column = 0; column < MIN(plan->n_columns, row.n_cells); column++) {
        GString *previous_value = cleaner->previous_values[column];
        Cell cell = cleaner->cells[column];
        if (previous_value != nullptr && has_blank_id && cell.length == 0)
            cleaner->cells[column] = (Cell){previous_value->str, previous_value->len};
        else if (previous_value != nullptr)
            g_string_append_len(g_string_truncate(previous_value, 0), cell.text,
                                (gssize)cell.length);
    }
}

bool row_cleaner_apply(RowCleaner *cleaner, Row *row, uint64_t *n_missing_cells, GError **error)
{
    const TablePlan *plan = cleaner->plan;
    *n_missing_cells = 0;
    if (!budget_grow(cleaner->budget, &cleaner->cells, &cleaner->cells_capacity, row->n_cells,
                     sizeof *cleaner->cells))
        return budget_check(cleaner->budget, error);
    for (size_t column = 0; column < row->n_cells; column++) {
        Cell cell = row_get_cell(*row, column);
        bool is_used = column >= plan->n_columns || cleaner->native_types[column] == 0;
        if (is_used && plan->has_single_quotes)
            cell = cell_remove_single_quotes(cell);
        bool is_missing = is_used && missing_value_is_declared(&plan->missing_value_rule, cell);
        cleaner->cells[column] = is_missing ? cell_from_string("") : cell;
        *n_missing_cells += is_missing;
    }
    row->cells = cleaner->cells;
    if (plan->filled_columns != nullptr)
        fill_down(cleaner, *row);
    return true;
}
