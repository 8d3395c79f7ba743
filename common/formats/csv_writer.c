#include "common/formats/csv_writer.h"

#include "common/formats/flat_columns.h"
#include "common/formats/row_writer.h"
#include "common/formats/text_encoder.h"

static const RowStyle csv_row_style = {escape_csv_entry, escape_csv, ",", "", "inf", "", false,
                                       nullptr};
static const RowStyle nested_row_style = {
    escape_csv_nested_entry, escape_csv, ",", "", "inf", "", false, "},{"};

static void add_column(RowTemplate *row_template, const FlatColumn *flat_column, GString *header)
{
    const Column *column = &flat_column->column;
    GString *row = row_template_get_literal(row_template);
    const char *separator = header->len > 0 ? "," : "";
    g_string_append(header, separator);
    if (column_get_grouping_name(column) != nullptr)
        escape_csv(header, flat_column->heading);
    else
        g_string_append(header, flat_column->heading);
    /*
     * The braces prevent spreadsheets from parsing =A1 as a formula, 007 as 7, or the two items
     * 1,234 as a number.
     */
    const char *opening_braces = column->kind == COLUMN_EVENTS ? "\"{{" : "\"{";
    const char *closing_braces = column->kind == COLUMN_EVENTS ? "}}\"" : "}\"";
    g_string_append_printf(row, "%s%s", separator, column_is_list(column) ? opening_braces : "");
    if (flat_column->use_labels)
        row_template_add_labels(row_template, column);
    else
        row_template_add_column(row_template, column, 0);
    g_string_append(row, column_is_list(column) ? closing_braces : "");
}

RowEncoder *csv_encoder_new(const QueryResult *result, bool is_streamed, ByteSink sink)
{
    g_autoptr(GArray) columns = flat_columns_from_result(result);
    bool has_nested_lists = g_array_index(columns, FlatColumn, 0).column.kind == COLUMN_EVENTS;
    RowTemplate *row_template =
        row_template_new(result, has_nested_lists ? &nested_row_style : &csv_row_style,
                         list_formatter_new(result, LIST_SYNTAX_CSV, result->budget));
    g_autoptr(GString) header = g_string_new(nullptr);
    for (guint i = 0; i < columns->len; i++)
        add_column(row_template, &g_array_index(columns, FlatColumn, i), header);
    g_string_append_c(header, '\n');
    g_string_append_c(row_template_get_literal(row_template), '\n');
    return text_encoder_new(row_template, (TextFrame){header->str, "", nullptr}, is_streamed, sink);
}

bool csv_writer_write(const QueryResult *result, ByteSink sink, GError **error)
{
    return row_writer_write(result, csv_encoder_new(result, false, sink), error);
}
