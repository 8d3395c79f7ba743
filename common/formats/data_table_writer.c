#include "common/formats/data_table_writer.h"

#include "common/formats/escape.h"
#include "common/formats/value_format.h"

/* MAX_COLUMN_WIDTH prevents one long cell from padding all other rows. */
enum { FLUSH_BYTES = 64 << 10, MAX_COLUMN_WIDTH = 80, DISPLAY_DECIMALS = 4 };

bool data_table_write_rows(const DataTable *table, const char *header,
                           DataTableRowFormatter append_row, const void *context,
                           const char *footer, ByteSink sink, GError **error)
{
    g_autoptr(GString) out = g_string_new(header);
    for (size_t row = 0; row < data_table_count_rows(table); row++) {
        append_row(out, table, row, context);
        if (out->len < FLUSH_BYTES)
            continue;
        if (!byte_sink_write_string(sink, out->str, error))
            return false;
        g_string_truncate(out, 0);
    }
    return byte_sink_write_string(sink, g_string_append(out, footer)->str, error);
}

static bool is_numeric_type(DataCellType type)
{
    return type == CELL_TYPE_NUMBER || type == CELL_TYPE_MEASURE;
}

static void append_items(GString *out, const char *cell, EscapeFunction escape,
                         const char *separator)
{
    g_auto(GStrv) items = g_strsplit(cell, DATA_TABLE_ITEM_SEPARATOR, -1);
    for (GStrv item = items; *item != nullptr; item++) {
        g_string_append(out, item > items ? separator : "");
        escape(out, *item);
    }
}

static char *format_cell(const char *cell, DataCellType type)
{
    GString *out = g_string_new(nullptr);
    char number[TEXT_NUMBER_BYTES + 1];
    if (cell != nullptr && type == CELL_TYPE_MEASURE) {
        *value_format_rounded(number, g_ascii_strtod(cell, nullptr), DISPLAY_DECIMALS) = '\0';
        g_string_append(out, number);
    } else if (cell != nullptr && type == CELL_TYPE_ITEMS) {
        append_items(out, cell, escape_terminal_item, ", ");
    } else if (cell != nullptr) {
        escape_terminal(out, cell);
    }
    return g_string_free(out, FALSE);
}

/* Appends one row of aligned `cells`, or the column headings if `cells` is nullptr. */
static void append_aligned_row(GString *out, const DataTable *table, const char *const *cells,
                               const size_t *widths)
{
    size_t start = out->len;
    for (size_t i = 0; i < table->n_columns; i++) {
        const DataTableColumn *column = &table->columns[i];
        g_autofree char *text = cells != nullptr ? format_cell(cells[i], column->type)
                                                 : format_cell(column->name, CELL_TYPE_TEXT);
        int padding = (int)(widths[i] - MIN(widths[i], value_format_get_display_width(text)));
        int left_padding = is_numeric_type(column->type) ? padding : 0;
        g_string_append_printf(out, "%*s%s%*s  ", left_padding, "", text, padding - left_padding,
                               "");
    }
    while (out->len > start && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

static void append_table_row(GString *out, const DataTable *table, size_t row, const void *widths)
{
    append_aligned_row(out, table, data_table_get_row(table, row), widths);
}

bool data_table_write_aligned(const DataTable *table, ByteSink sink, GError **error)
{
    g_autofree size_t *widths = g_new0(size_t, table->n_columns);
    for (size_t i = 0; i < table->n_columns; i++) {
        widths[i] = value_format_get_display_width(table->columns[i].name);
        for (size_t row = 0; row < data_table_count_rows(table); row++) {
            g_autofree char *text =
                format_cell(data_table_get_row(table, row)[i], table->columns[i].type);
            size_t width = value_format_get_display_width(text);
            widths[i] = MAX(widths[i], MIN(width, MAX_COLUMN_WIDTH));
        }
    }
    g_autoptr(GString) header = g_string_new(nullptr);
    append_aligned_row(header, table, nullptr, widths);
    return data_table_write_rows(table, header->str, append_table_row, widths, "", sink, error);
}

static void append_csv_row(GString *out, const DataTable *table, size_t row,
                           [[maybe_unused]] const void *context)
{
    for (size_t i = 0; i < table->n_columns; i++) {
        const char *cell = data_table_get_row(table, row)[i];
        if (cell != nullptr && table->columns[i].type == CELL_TYPE_ITEMS) {
            append_items(g_string_append(out, "\"{"), cell, escape_csv_entry, ",");
            g_string_append(out, "}\"");
        } else if (cell != nullptr && is_numeric_type(table->columns[i].type)) {
            g_string_append(out, cell);
        } else if (cell != nullptr) {
            escape_csv(out, cell);
        }
        g_string_append_c(out, i + 1 < table->n_columns ? ',' : '\n');
    }
}

bool data_table_write_csv(const DataTable *table, ByteSink sink, GError **error)
{
    g_autoptr(GString) header = g_string_new(nullptr);
    for (size_t i = 0; i < table->n_columns; i++) {
        const char *name = table->columns[i].name;
        if (name[strspn(name, G_CSET_a_2_z "_")] == '\0')
            g_string_append(header, name);
        else
            escape_csv(header, name);
        g_string_append_c(header, i + 1 < table->n_columns ? ',' : '\n');
    }
    return data_table_write_rows(table, header->str, append_csv_row, nullptr, "", sink, error);
}

static void append_json_row(GString *out, const DataTable *table, size_t row,
                            [[maybe_unused]] const void *context)
{
    g_string_append(out, row > 0 ? ",\n  {" : "\n  {");
    for (size_t i = 0; i < table->n_columns; i++) {
        const char *cell = data_table_get_row(table, row)[i];
        escape_json(g_string_append(out, i > 0 ? ", " : ""), table->columns[i].name);
        g_string_append(out, ": ");
        if (cell == nullptr || is_numeric_type(table->columns[i].type)) {
            g_string_append(out, cell != nullptr ? cell : "null");
        } else if (table->columns[i].type == CELL_TYPE_ITEMS) {
            append_items(g_string_append_c(out, '['), cell, escape_json, ", ");
            g_string_append_c(out, ']');
        } else {
            escape_json(out, cell);
        }
    }
    g_string_append_c(out, '}');
}

bool data_table_write_json(const DataTable *table, ByteSink sink, GError **error)
{
    g_autoptr(GString) header = g_string_new("{");
    escape_json(header, table->title);
    g_string_append(header, ": [");
    return data_table_write_rows(table, header->str, append_json_row, nullptr, "\n]}\n", sink,
                                 error);
}
