#include "common/formats/flat_columns.h"

static void free_heading(void *column)
{
    g_free(((FlatColumn *)column)->heading);
}

static void add_flat_column(GArray *flat_columns, const Column *column, bool use_labels)
{
    const char *prefix = column_get_grouping_name(column) != nullptr ? "count_" : "";
    FlatColumn flat_column = {
        *column, g_strconcat(prefix, column->name, use_labels ? "_labels" : "", nullptr),
        use_labels};
    g_array_append_val(flat_columns, flat_column);
}

GArray *flat_columns_from_result(const QueryResult *result)
{
    g_autoptr(GArray) columns = columns_from_result(result);
    columns_add_privacy_cost(columns, result);
    GArray *flat_columns = g_array_new(FALSE, FALSE, sizeof(FlatColumn));
    g_array_set_clear_func(flat_columns, free_heading);
    for (guint i = 0; i < columns->len; i++)
        add_flat_column(flat_columns, &g_array_index(columns, Column, i), false);
    for (guint i = 0; result->labels != nullptr && i < columns->len; i++) {
        if (g_array_index(columns, Column, i).kind <= COLUMN_EVENTS)
            add_flat_column(flat_columns, &g_array_index(columns, Column, i), true);
    }
    return flat_columns;
}

const char *flat_column_get_item_text(const FlatColumn *column, const QueryResult *result,
                                      uint32_t item)
{
    const char *label = column->use_labels ? query_result_get_label(result, item) : nullptr;
    return label != nullptr ? label : dictionary_get_text(result->items, item);
}
