#include "common/api/remote_operation.h"

size_t fedmine_table_get_row_count(const FedmineTable *table)
{
    return data_table_count_rows(table->data_table);
}

size_t fedmine_table_get_column_count(const FedmineTable *table)
{
    return table->data_table->n_columns;
}

const char *fedmine_table_get_column_name(const FedmineTable *table, size_t column)
{
    return table->data_table->columns[column].name;
}

FedmineColumnType fedmine_table_get_column_type(const FedmineTable *table, size_t column)
{
    DataCellType type = table->data_table->columns[column].type;
    if (type == CELL_TYPE_ITEMS)
        return FEDMINE_COLUMN_ITEMS;
    return type == CELL_TYPE_TEXT ? FEDMINE_COLUMN_TEXT : FEDMINE_COLUMN_NUMBER;
}

const char *fedmine_table_get_cell(const FedmineTable *table, size_t column, size_t row)
{
    return data_table_get_row(table->data_table, row)[column];
}

const char *fedmine_table_get_note(const FedmineTable *table, size_t index)
{
    return index < table->notes->len ? table->notes->pdata[index] : nullptr;
}

void fedmine_table_free(FedmineTable *table)
{
    if (table == nullptr)
        return;
    data_table_free(table->data_table);
    g_ptr_array_unref(table->notes);
    g_free(table);
}
