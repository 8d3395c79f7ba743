#include "common/formats/data_table.h"

#include <math.h>

#include "common/base/error.h"
#include "common/formats/value_format.h"

static const char *copy_string(DataTable *table, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = arena_alloc(&table->arena, size, 1);
    return copy != nullptr ? memcpy(copy, text, size) : "";
}

DataTable *data_table_new(const char *title, const DataTableColumn *columns, Budget *budget)
{
    DataTable *table = g_new0(DataTable, 1);
    table->arena.budget = budget;
    table->title = copy_string(table, title);
    for (; columns != nullptr && columns->name != nullptr; columns++)
        data_table_add_column(table, columns->name, columns->type);
    return table;
}

void data_table_free(DataTable *table)
{
    if (table == nullptr)
        return;
    budget_free(table->columns);
    budget_free(table->cells);
    arena_clear(&table->arena);
    g_free(table);
}

void data_table_add_column(DataTable *table, const char *name, DataCellType type)
{
    if (budget_grow(table->arena.budget, &table->columns, &table->column_capacity,
                    table->n_columns + 1, sizeof *table->columns))
        table->columns[table->n_columns++] = (DataTableColumn){copy_string(table, name), type};
}

void data_table_add_text(DataTable *table, const char *text)
{
    if (budget_grow(table->arena.budget, &table->cells, &table->cell_capacity, table->n_cells + 1,
                    sizeof *table->cells))
        table->cells[table->n_cells++] = text != nullptr ? copy_string(table, text) : nullptr;
}

void data_table_add_integer(DataTable *table, uint64_t number)
{
    char text[TEXT_NUMBER_BYTES + 1];
    *value_format_integer(text, number) = '\0';
    data_table_add_text(table, text);
}

void data_table_add_double(DataTable *table, double number)
{
    char text[TEXT_NUMBER_BYTES + 1];
    if (isfinite(number))
        *value_format_double(text, number) = '\0';
    data_table_add_text(table, isfinite(number) ? text : nullptr);
}

static bool skip_digits(const char **text)
{
    size_t length = strspn(*text, "0123456789");
    *text += length;
    return length > 0;
}

void data_table_add_time(DataTable *table, const time_t *timestamp)
{
    g_autofree char *text =
        timestamp != nullptr ? value_format_time(*timestamp * G_USEC_PER_SEC) : nullptr;
    data_table_add_text(table, text);
}

bool data_table_is_number(const char *text)
{
    text += *text == '-';
    bool is_valid = !(text[0] == '0' && g_ascii_isdigit(text[1])) && skip_digits(&text);
    if (is_valid && *text == '.') {
        text++;
        is_valid = skip_digits(&text);
    }
    if (is_valid && g_ascii_tolower(*text) == 'e') {
        text += text[1] == '+' || text[1] == '-' ? 2 : 1;
        is_valid = skip_digits(&text);
    }
    return is_valid && *text == '\0';
}

void data_table_pack(const DataTable *table, Buffer *out)
{
    buffer_put_string(out, table->title);
    buffer_put_varint(out, table->n_columns);
    for (size_t i = 0; i < table->n_columns; i++) {
        buffer_put_varint(out, table->columns[i].type);
        buffer_put_string(out, table->columns[i].name);
    }
    buffer_put_varint(out, table->n_cells);
    for (size_t i = 0; i < table->n_cells; i++) {
        buffer_put_varint(out, table->cells[i] != nullptr);
        if (table->cells[i] != nullptr)
            buffer_put_string(out, table->cells[i]);
    }
}

DataTable *data_table_unpack(ByteReader *in, Budget *budget, GError **error)
{
    g_autoptr(DataTable) table = data_table_new(byte_reader_read_string(in), nullptr, budget);
    for (uint32_t n_remaining = byte_reader_read_length(in); n_remaining > 0 && !in->has_failed;
         n_remaining--) {
        DataCellType type = byte_reader_read_bounded(in, CELL_TYPE_ITEMS);
        data_table_add_column(table, byte_reader_read_string(in), type);
    }
    for (uint32_t n_remaining = byte_reader_read_length(in); n_remaining > 0 && !in->has_failed;
         n_remaining--)
        data_table_add_text(table, byte_reader_read_bounded(in, 1) ? byte_reader_read_string(in)
                                                                   : nullptr);
    if (data_table_count_rows(table) * table->n_columns != table->n_cells)
        byte_reader_set_failed(in);
    return budget_check(budget, error) &&
                   byte_reader_check_complete(in, error, ERROR_PROTOCOL, "serialized table")
               ? g_steal_pointer(&table)
               : nullptr;
}
