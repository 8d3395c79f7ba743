#include "client/commands/watches/pattern_cells.h"

void pattern_cells_add_items(DataTable *table, const struct fm__Pattern *pattern,
                             bool is_consequent)
{
    if (pattern == nullptr) {
        data_table_add_text(table, nullptr);
        return;
    }
    g_auto(GStrv) items = is_consequent
                              ? soap_types_to_strv(pattern->consequent, pattern->__sizeconsequent)
                              : soap_types_to_strv(pattern->item, pattern->__sizeitem);
    g_autofree char *cell = g_strjoinv(DATA_TABLE_ITEM_SEPARATOR, items);
    data_table_add_text(table, cell);
}
