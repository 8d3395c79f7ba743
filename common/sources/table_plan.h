/* common/sources/table_plan.h: the role of each column of a table. */
#pragma once

#include "common/sources/bins.h"
#include "common/sources/connectors/column_type.h"
#include "common/sources/missing_values.h"
#include "common/sources/row_filter.h"
#include "common/sources/table_layout.h"

enum { PLAN_MAX_BASKET_COLUMNS = 8, PLAN_MAX_TIME_COLUMNS = 2, PLAN_MAX_VALUE_COLUMNS = 2 };

typedef struct {
    size_t column;
    char *name; /* The item name for a one-hot column, or the prefix "column=" for an attribute. */
    Bins *bins;
    /* True if the column is used regardless of how many distinct values it has. */
    bool allows_unique_values;
    /* The value type of the column. If the type is an array, each element is an item. */
    ColumnType type;
    bool has_lists;   /* True if a text cell can be a list; see list_syntax.h. */
    bool has_markers; /* True if a marker such as ? is a missing attribute value. */
    bool is_na_code;  /* True if NA is a value of the attribute, such as a region code. */
} ItemColumn;

typedef struct {
    TableLayout layout;
    size_t n_columns;
    size_t basket_columns[PLAN_MAX_BASKET_COLUMNS], n_basket_columns;
    size_t time_columns[PLAN_MAX_TIME_COLUMNS], n_time_columns;
    /* The columns whose product is the value of a row. */
    size_t value_columns[PLAN_MAX_VALUE_COLUMNS], value_column_count;
    size_t label_column, site_column; /* Indexes of the label and site columns, or NO_COLUMN. */
    size_t person_column;             /* The index of the person column, or NO_COLUMN. */
    size_t sequence_column;           /* The index of the sequence column, or NO_COLUMN. */
    /* True if the only basket column is the sequence column, and the time completes the id. */
    bool has_time_in_basket_id;
    ItemColumn *items;
    size_t n_items;
    bool allows_extra_item_columns; /* True if cells beyond `n_columns` are also items. */
    GPtrArray *filters;
    DecimalMark decimal_mark;
    MissingValueRule missing_value_rule;
    /* Indexed by column. True if an empty cell takes the value above it. Optional. */
    bool *filled_columns;
    Cell padding;           /* The value that pads short baskets, or an empty cell. Borrowed. */
    bool has_quantities;    /* True if an item can be followed by a quantity, as in tea=2. */
    bool has_single_quotes; /* True if cells are enclosed in single quotation marks. */
    /* A bit set of the leading columns that were inferred to be row indexes. */
    uint8_t index_column_mask;
    size_t size_column; /* The column that was inferred to count a row's items, or NO_COLUMN. */
} TablePlan;

/* Builds a plan, which `spec` must outlive. `names` has one cell per column; the cells are empty if
 * there is no header. */
[[nodiscard]] TablePlan *table_plan_new(const SourceSpec *spec, TableLayout layout, Row names,
                                        GError **error);
void table_plan_free(TablePlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TablePlan, table_plan_free)

/* Returns whether `plan` empties declared missing values, unquotes cells or fills cells down. */
bool table_plan_changes_cells(const TablePlan *plan);

/* Returns the number of item columns of `plan`, plus the cells of `row` beyond its columns. */
static inline size_t table_plan_count_item_cells(const TablePlan *plan, Row row)
{
    return plan->n_items + MAX(row.n_cells, plan->n_columns) - plan->n_columns;
}

/* Returns the item cell of `row` at `index`, which is below table_plan_count_item_cells(). */
static inline Cell table_plan_get_item_cell(const TablePlan *plan, Row row, size_t index)
{
    return row_get_cell(row, index < plan->n_items ? plan->items[index].column
                                                   : plan->n_columns + index - plan->n_items);
}

constexpr uint8_t ALL_CELL_TYPES = UINT8_MAX;

/*
 * Returns, for each column, a bit set of the CellTypes that `plan` uses without their text. The set
 * of an unused column is ALL_CELL_TYPES. Free the array with g_free().
 */
[[nodiscard]] uint8_t *table_plan_get_native_types(const TablePlan *plan);
