#include "common/sources/table_plan.h"

#include "common/base/error.h"
#include "common/base/item.h"

enum { MAX_COLUMNS = 1000000 };

typedef struct {
    TablePlan *plan;
    const SourceSpec *spec;
    Row names;
    /* Indexed by column. True if the column has another role and therefore contains no items. */
    bool *is_assigned;
} Planner;

static size_t find_option_column(const Planner *planner, SourceOptionId setting,
                                 const char *column_name, GError **error)
{
    size_t column = column_find(planner->names, column_name, error);
    if (column == NO_COLUMN)
        g_prefix_error(error, "%s: ", source_spec_get_option(setting)->name);
    return column;
}

/*
 * Marks the columns named by the option `setting` as assigned. The optional array `columns`
 * receives the column indexes and has a capacity of `max_columns`.
 */
static bool assign_columns(Planner *planner, SourceOptionId setting, size_t *columns,
                           size_t max_columns, GError **error)
{
    const char *const *column_names = source_option_get_list(planner->spec, setting);
    for (size_t i = 0; column_names[i] != nullptr; i++) {
        if (i == max_columns)
            return error_set(error, ERROR_BAD_REQUEST, "%s: specify at most %zu columns",
                             source_spec_get_option(setting)->name, max_columns);
        size_t column = find_option_column(planner, setting, column_names[i], error);
        if (column == NO_COLUMN)
            return false;
        planner->is_assigned[column] = true;
        if (columns != nullptr)
            columns[i] = column;
    }
    return true;
}

static size_t find_unassigned_role_column(const Planner *planner, ColumnRole role)
{
    size_t column = table_layout_find_unique_column(planner->names, role);
    return column != NO_COLUMN && !planner->is_assigned[column] ? column : NO_COLUMN;
}

/* Returns the first unassigned column if exactly `count` are unassigned, or else NO_COLUMN. */
static size_t find_first_unassigned_column(const Planner *planner, size_t count)
{
    size_t first_column = NO_COLUMN;
    size_t n_unassigned_columns = 0;
    for (size_t column = planner->plan->n_columns; column-- > 0;) {
        first_column = planner->is_assigned[column] ? first_column : column;
        n_unassigned_columns += !planner->is_assigned[column];
    }
    return n_unassigned_columns == count ? first_column : NO_COLUMN;
}

static void set_basket_column(Planner *planner, size_t column)
{
    TablePlan *plan = planner->plan;
    if (plan->n_basket_columns > 0 || column == NO_COLUMN)
        return;
    plan->basket_columns[plan->n_basket_columns++] = column;
    planner->is_assigned[column] = true;
}

static bool plan_long_format_columns(Planner *planner, size_t item, GError **error)
{
    TablePlan *plan = planner->plan;
    set_basket_column(planner, find_unassigned_role_column(planner, ROLE_BASKET));
    if (item == NO_COLUMN)
        item = find_unassigned_role_column(planner, ROLE_ITEM);
    if (item != NO_COLUMN)
        planner->is_assigned[item] = true;
    set_basket_column(planner, find_first_unassigned_column(planner, item == NO_COLUMN ? 2 : 1));
    if (item == NO_COLUMN)
        item = find_first_unassigned_column(planner, 1);
    if (plan->n_basket_columns == 0 || item == NO_COLUMN) {
        error_set(error, ERROR_BAD_DATA,
                  "cannot determine which column contains the %s; specify --%s-column",
                  plan->n_basket_columns == 0 ? "basket id" : "item",
                  plan->n_basket_columns == 0 ? "basket" : "item");
        return error_append_row(error, "columns", planner->names);
    }
    plan->items[plan->n_items++].column = item;
    return true;
}

static bool set_column_item_name(const Planner *planner, ItemColumn *item, GHashTable *seen_names,
                                 GError **error)
{
    Cell name = row_get_cell(planner->names, item->column);
    /*
     * Attribute names are case-folded, so that all sites produce the same item names even if their
     * headers differ in case.
     */
    bool is_attribute = planner->plan->layout == LAYOUT_ATTRIBUTES;
    g_autofree char *text = item_normalize(name.text, name.length, is_attribute, error);
    if (text == nullptr)
        return false;
    item->name = g_strconcat(text, is_attribute ? "=" : "", nullptr);
    if (*text != '\0' && g_hash_table_add(seen_names, item->name))
        return true;
    error_set(error, ERROR_BAD_DATA,
              "column %zu has %s; name the column, or specify --ignore-column %zu",
              item->column + 1, *text == '\0' ? "no name" : "a duplicate name", item->column + 1);
    return error_append_row(error, "columns", planner->names);
}

static bool is_first_column_kept(const Planner *planner)
{
    const char *const *name = source_option_get_list(planner->spec, SETTING_KEEP_COLUMN);
    while (*name != nullptr && column_find(planner->names, *name, nullptr) != 0)
        name++;
    return *name != nullptr;
}

static bool plan_wide_format_columns(Planner *planner, GError **error)
{
    TablePlan *plan = planner->plan;
    bool has_named_items = plan->layout != LAYOUT_BASKETS;
    ColumnRole first_role = table_layout_get_column_role(row_get_cell(planner->names, 0));
    bool is_kept = is_first_column_kept(planner);
    if (plan->layout != LAYOUT_ATTRIBUTES && !planner->is_assigned[0] && !is_kept &&
        (first_role == ROLE_BASKET || first_role == ROLE_ID)) {
        set_basket_column(planner, 0);
        planner->is_assigned[0] |= plan->has_time_in_basket_id;
    }
    /* R and pandas write row numbers in an unnamed first column. */
    planner->is_assigned[0] |= !is_kept && row_get_cell(planner->names, 0).length == 0 &&
                               row_get_cell(planner->names, 1).length > 0;
    g_autoptr(GHashTable) seen_names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t column = 0; column < plan->n_columns; column++) {
        if (planner->is_assigned[column])
            continue;
        ItemColumn *item = &plan->items[plan->n_items++];
        item->column = column;
        if (has_named_items && !set_column_item_name(planner, item, seen_names, error))
            return false;
    }
    plan->allows_extra_item_columns = !has_named_items;
    return true;
}

static ItemColumn *find_attribute(const Planner *planner, SourceOptionId setting,
                                  const char *column_name, GError **error)
{
    const TablePlan *plan = planner->plan;
    size_t column = find_option_column(planner, setting, column_name, error);
    for (size_t i = 0; i < plan->n_items; i++) {
        if (plan->items[i].column == column)
            return &plan->items[i];
    }
    if (column != NO_COLUMN)
        error_set(error, ERROR_BAD_REQUEST,
                  "%s: column \"%s\" is ignored or already has another role",
                  source_spec_get_option(setting)->name, column_name);
    return nullptr;
}

static bool plan_attributes(const Planner *planner, GError **error)
{
    const SourceSpec *spec = planner->spec;
    for (const char *const *name = source_option_get_list(spec, SETTING_KEEP_COLUMN);
         *name != nullptr; name++) {
        ItemColumn *item = find_attribute(planner, SETTING_KEEP_COLUMN, *name, error);
        if (item == nullptr)
            return false;
        item->allows_unique_values = true;
    }
    for (const char *const *text = source_option_get_list(spec, SETTING_BINS); *text != nullptr;
         text++) {
        g_autoptr(Bins) bins = bins_new(*text, error);
        ItemColumn *item =
            bins != nullptr ? find_attribute(planner, SETTING_BINS, bins->column, error) : nullptr;
        if (item == nullptr)
            return false;
        bins_free(item->bins);
        item->bins = g_steal_pointer(&bins);
        item->allows_unique_values = true;
    }
    return true;
}

static bool plan_filters(const Planner *planner, GError **error)
{
    const SourceSpec *spec = planner->spec;
    for (const char *const *text = source_option_get_list(spec, SETTING_WHERE); *text != nullptr;
         text++) {
        RowFilter *filter = row_filter_new(*text, planner->names,
                                           source_option_get_flag(spec, SETTING_FOLD_CASE), error);
        if (filter == nullptr)
            return false;
        g_ptr_array_add(planner->plan->filters, filter);
    }
    return true;
}

static bool check_settings(const SourceSpec *spec, TableLayout layout, GError **error)
{
    if (source_option_get_string(spec, SETTING_SITE_VALUE) != nullptr &&
        source_option_get_string(spec, SETTING_SITE_COLUMN) == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "site-value requires site-column");
    bool has_time = source_option_get_string(spec, SETTING_TIME_COLUMN) != nullptr;
    if (!has_time && source_option_get_string(spec, SETTING_SEQUENCE_COLUMN) != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "sequence-column requires time-column: a column of dates or numbers that "
                         "orders the events");
    if (!has_time && source_option_get_string(spec, SETTING_TIME_UNIT) != nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "time-unit requires time-column");
    if (layout != LAYOUT_LONG && source_option_get_string(spec, SETTING_VALUE_COLUMN) != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "value-column requires a table with one item per row; specify "
                         "--basket-column and --item-column");
    bool has_named_items = layout == LAYOUT_ONEHOT || layout == LAYOUT_ATTRIBUTES;
    return (!has_named_items ||
            source_options_check_unset(spec, SETTING_ITEM_COLUMN, SETTING_ITEM_COLUMN,
                                       "this layout", error)) &&
           (layout != LAYOUT_ONEHOT ||
            source_options_check_unset(spec, SETTING_ITEM_SEPARATOR, SETTING_ITEM_SEPARATOR,
                                       "this layout", error)) &&
           (layout == LAYOUT_LONG ||
            source_options_check_unset(spec, SETTING_LABEL_COLUMN, SETTING_LABEL_COLUMN,
                                       "this layout", error)) &&
           (layout == LAYOUT_ATTRIBUTES ||
            source_options_check_unset(spec,
                                       layout == LAYOUT_LONG ? SETTING_KEEP_COLUMN : SETTING_BINS,
                                       SETTING_BINS, "this layout", error));
}

static bool plan_columns(Planner *planner, GError **error)
{
    TablePlan *plan = planner->plan;
    size_t item = NO_COLUMN;
    if (!assign_columns(planner, SETTING_BASKET_COLUMN, plan->basket_columns,
                        PLAN_MAX_BASKET_COLUMNS, error) ||
        !assign_columns(planner, SETTING_ITEM_COLUMN, &item, 1, error) ||
        !assign_columns(planner, SETTING_LABEL_COLUMN, &plan->label_column, 1, error) ||
        !assign_columns(planner, SETTING_SITE_COLUMN, &plan->site_column, 1, error) ||
        !assign_columns(planner, SETTING_VALUE_COLUMN, plan->value_columns, PLAN_MAX_VALUE_COLUMNS,
                        error) ||
        !assign_columns(planner, SETTING_PERSON_COLUMN, &plan->person_column, 1, error) ||
        !assign_columns(planner, SETTING_SEQUENCE_COLUMN, &plan->sequence_column, 1, error) ||
        !assign_columns(planner, SETTING_TIME_COLUMN, plan->time_columns, PLAN_MAX_TIME_COLUMNS,
                        error) ||
        !assign_columns(planner, SETTING_INCREASING_COLUMN, nullptr, 1, error) ||
        !assign_columns(planner, SETTING_IGNORE_COLUMN, nullptr, SIZE_MAX, error))
        return false;
    plan->n_basket_columns =
        g_strv_length((GStrv)source_option_get_list(planner->spec, SETTING_BASKET_COLUMN));
    plan->n_time_columns =
        g_strv_length((GStrv)source_option_get_list(planner->spec, SETTING_TIME_COLUMN));
    plan->value_column_count =
        g_strv_length((GStrv)source_option_get_list(planner->spec, SETTING_VALUE_COLUMN));
    plan->has_time_in_basket_id = plan->sequence_column != NO_COLUMN && plan->n_basket_columns == 0;
    set_basket_column(planner, plan->sequence_column);
    if (plan->layout == LAYOUT_LONG)
        return plan_long_format_columns(planner, item, error);
    if (item == NO_COLUMN)
        return plan_wide_format_columns(planner, error) && plan_attributes(planner, error);
    plan->items[plan->n_items++].column = item;
    return true;
}

static void plan_cell_handling(TablePlan *plan, const SourceSpec *spec)
{
    const char *item_syntax = source_option_get_string(spec, SETTING_ITEM_SYNTAX);
    plan->missing_value_rule = missing_value_rule_from_spec(spec);
    plan->has_quantities = g_strcmp0(item_syntax, "quantity") == 0 && plan->layout <= LAYOUT_LONG;
    for (size_t i = 0; i < plan->n_items; i++)
        plan->items[i].has_lists = g_strcmp0(item_syntax, "list") == 0;
    if (plan->n_basket_columns == 0 ||
        g_strcmp0(source_option_get_string(spec, SETTING_BLANK_IDS), "fill") != 0)
        return;
    /* A report that prints a basket's id only once also prints its site and time only once. */
    plan->filled_columns = g_new0(bool, plan->n_columns + 1);
    plan->filled_columns[MIN(plan->site_column, plan->n_columns)] = true;
    plan->filled_columns[MIN(plan->person_column, plan->n_columns)] = true;
    plan->filled_columns[MIN(plan->sequence_column, plan->n_columns)] = true;
    for (size_t i = 0; i < plan->n_basket_columns; i++)
        plan->filled_columns[plan->basket_columns[i]] = true;
    for (size_t i = 0; i < plan->n_time_columns; i++)
        plan->filled_columns[plan->time_columns[i]] = true;
}

TablePlan *table_plan_new(const SourceSpec *spec, TableLayout layout, Row names, GError **error)
{
    if (names.n_cells > MAX_COLUMNS) {
        error_set(error, ERROR_BAD_DATA, "the table exceeds the limit of %d columns", MAX_COLUMNS);
        return nullptr;
    }
    unsigned decimal_mark_choice = source_option_get_choice(spec, SETTING_DECIMAL_MARK);
    g_autoptr(TablePlan) plan = g_new(TablePlan, 1);
    *plan = (TablePlan){.layout = layout,
                        .n_columns = names.n_cells,
                        .label_column = NO_COLUMN,
                        .site_column = NO_COLUMN,
                        .person_column = NO_COLUMN,
                        .sequence_column = NO_COLUMN,
                        .size_column = NO_COLUMN,
                        .items = g_new0(ItemColumn, names.n_cells),
                        .filters = g_ptr_array_new_with_free_func((GDestroyNotify)row_filter_free),
                        .decimal_mark = decimal_mark_choice > 0
                                            ? DECIMAL_POINT + decimal_mark_choice - 1
                                            : DECIMAL_PREFER_POINT};
    g_autofree bool *is_assigned = g_new0(bool, names.n_cells + 1);
    Planner planner = {plan, spec, names, is_assigned};
    if (!check_settings(spec, layout, error) || !plan_columns(&planner, error) ||
        !plan_filters(&planner, error))
        return nullptr;
    plan_cell_handling(plan, spec);
    return g_steal_pointer(&plan);
}

void table_plan_free(TablePlan *plan)
{
    if (plan == nullptr)
        return;
    for (size_t i = 0; i < plan->n_items; i++) {
        g_free(plan->items[i].name);
        bins_free(plan->items[i].bins);
    }
    g_free(plan->items);
    g_free(plan->filled_columns);
    g_ptr_array_unref(plan->filters);
    g_free(plan);
}

bool table_plan_changes_cells(const TablePlan *plan)
{
    return plan->filled_columns != nullptr || plan->has_single_quotes ||
           *plan->missing_value_rule.missing_values != nullptr;
}

uint8_t *table_plan_get_native_types(const TablePlan *plan)
{
    uint8_t *types = memset(g_malloc(plan->n_columns + 1), ALL_CELL_TYPES, plan->n_columns + 1);
    for (size_t i = 0; i < plan->n_items; i++)
        types[plan->items[i].column] =
            1 << CELL_LIST | (plan->items[i].bins != nullptr ? 1 << CELL_NUMBER : 0);
    for (size_t i = 0; i < plan->n_time_columns; i++)
        types[plan->time_columns[i]] &= plan->n_time_columns == 1 ? 1 << CELL_TIMESTAMP : 0;
    for (size_t i = 0; i < plan->value_column_count; i++)
        types[plan->value_columns[i]] &= 1 << CELL_NUMBER | 1 << CELL_INTEGER;
    for (guint i = 0; i < plan->filters->len; i++)
        types[row_filter_get_column(plan->filters->pdata[i])] &=
            (uint8_t)row_filter_get_native_types(plan->filters->pdata[i]);
    for (size_t i = 0; i < plan->n_basket_columns; i++)
        types[plan->basket_columns[i]] = 0;
    types[MIN(plan->label_column, plan->n_columns)] = 0;
    types[MIN(plan->site_column, plan->n_columns)] = 0;
    types[MIN(plan->person_column, plan->n_columns)] = 0;
    types[MIN(plan->sequence_column, plan->n_columns)] = 0;
    /* A RowCleaner compares and copies the text of every used column. */
    for (size_t column = 0; table_plan_changes_cells(plan) && column < plan->n_columns; column++)
        types[column] = types[column] == ALL_CELL_TYPES ? ALL_CELL_TYPES : 0;
    /* The first column of a wide table can contain the label of a total row. */
    if (plan->layout != LAYOUT_LONG)
        types[0] &= (uint8_t)~(1U << CELL_TEXT);
    return types;
}
