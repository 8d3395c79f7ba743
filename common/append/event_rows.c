#include "common/append/event_rows.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/sources/row_filter.h"

static const char *const date_orders[] = {"dmy", "mdy", "ymd", nullptr};
static const char *const decimal_marks[] = {"point", "comma", nullptr};

struct EventRows {
    const EventFormat *format;
    BatchWriter *writer;
    BatchEvent event;
    ValueFormat value_format;
    /* The column names from the header; nullptr until event_rows_set_header() is called. */
    GPtrArray *column_names;
    size_t key_column, time_column;
    GArray *item_columns, *field_columns; /* Column indexes, as size_t. */
    GPtrArray *filters;
};

bool event_format_has_columns(const EventFormat *format)
{
    return format->key_column != nullptr || format->time_column != nullptr ||
           format->item_columns != nullptr || format->field_columns != nullptr;
}

/* Returns the 1-based index of `text` in `choices`, or 0 if it is absent. */
static unsigned find_choice_index(const char *text, const char *const *choices)
{
    for (unsigned i = 0; text != nullptr && choices[i] != nullptr; i++) {
        if (g_ascii_strcasecmp(text, choices[i]) == 0)
            return i + 1;
    }
    return 0;
}

bool event_format_check(const EventFormat *format, char *delimiter, GError **error)
{
    const char *delimiter_option = format->delimiter != nullptr ? format->delimiter : "";
    bool is_tab = strcmp(delimiter_option, "tab") == 0 || strcmp(delimiter_option, "\\t") == 0;
    *delimiter = *(is_tab ? "\t" : delimiter_option);
    if (!is_tab && strlen(delimiter_option) > 1)
        return error_set(error, ERROR_BAD_REQUEST, "delimiter: expected one character, or tab");
    if (format->date_order != nullptr && find_choice_index(format->date_order, date_orders) == 0)
        return error_set(error, ERROR_BAD_REQUEST, "date-order: expected dmy, mdy or ymd");
    if (format->decimal_mark != nullptr &&
        find_choice_index(format->decimal_mark, decimal_marks) == 0)
        return error_set(error, ERROR_BAD_REQUEST, "decimal-mark: expected point or comma");
    if (format->item_separator != nullptr && *format->item_separator == '\0')
        return error_set(error, ERROR_BAD_REQUEST, "item-separator: must not be empty");
    if (format->field_columns != nullptr && g_strv_length(format->field_columns) > EVENT_MAX_VALUES)
        return error_set(error, ERROR_BAD_REQUEST, "an event can have at most %d fields",
                         EVENT_MAX_VALUES);
    return event_format_has_columns(format) ||
           (format->columns == nullptr && format->filter_conditions == nullptr) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "specify the role of the columns with key-column, time-column, item-column or "
                     "field-column");
}

EventRows *event_rows_new(const EventFormat *format, BatchWriter *writer)
{
    static const DecimalMark decimal_mark_values[] = {DECIMAL_PREFER_POINT, DECIMAL_POINT,
                                                      DECIMAL_COMMA};
    EventRows *rows = g_new0(EventRows, 1);
    rows->format = format;
    rows->writer = writer;
    rows->value_format = (ValueFormat){
        .decimal_mark = decimal_mark_values[find_choice_index(format->decimal_mark, decimal_marks)],
        .date_style = {.order = find_choice_index(format->date_order, date_orders)}};
    rows->key_column = rows->time_column = NO_COLUMN;
    rows->item_columns = g_array_new(false, false, sizeof(size_t));
    rows->field_columns = g_array_new(false, false, sizeof(size_t));
    rows->filters = g_ptr_array_new_with_free_func((GDestroyNotify)row_filter_free);
    return rows;
}

void event_rows_free(EventRows *rows)
{
    if (rows == nullptr)
        return;
    batch_event_clear(&rows->event);
    g_clear_pointer(&rows->column_names, g_ptr_array_unref);
    g_array_unref(rows->item_columns);
    g_array_unref(rows->field_columns);
    g_ptr_array_unref(rows->filters);
    g_free(rows);
}

static bool find_column(Row names, const char *column_name, size_t *column, GError **error)
{
    *column = column_name != nullptr ? column_find(names, column_name, error) : NO_COLUMN;
    return column_name == nullptr || *column != NO_COLUMN;
}

static bool find_columns(Row names, GStrv column_names, GArray *columns, GError **error)
{
    for (; column_names != nullptr && *column_names != nullptr; column_names++) {
        size_t column = 0;
        if (!find_column(names, *column_names, &column, error))
            return false;
        g_array_append_val(columns, column);
    }
    return true;
}

bool event_rows_set_header(EventRows *rows, Row names, GError **error)
{
    const EventFormat *format = rows->format;
    rows->column_names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < names.n_cells; i++)
        g_ptr_array_add(rows->column_names,
                        g_strndup(row_get_cell(names, i).text, row_get_cell(names, i).length));
    for (GStrv condition = format->filter_conditions; condition != nullptr && *condition != nullptr;
         condition++) {
        RowFilter *filter = row_filter_new(*condition, names, false, error);
        if (filter == nullptr)
            return false;
        g_ptr_array_add(rows->filters, filter);
    }
    return find_column(names, format->key_column, &rows->key_column, error) &&
           find_column(names, format->time_column, &rows->time_column, error) &&
           find_columns(names, format->item_columns, rows->item_columns, error) &&
           find_columns(names, format->field_columns, rows->field_columns, error);
}

bool event_rows_has_any_name(const EventRows *rows, Row row)
{
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (guint i = 0; i < rows->column_names->len; i++)
        g_hash_table_add(keys, g_ascii_strdown(rows->column_names->pdata[i], -1));
    for (size_t i = 0; i < row.n_cells; i++) {
        g_autofree char *key =
            g_ascii_strdown(row_get_cell(row, i).text, (gssize)row_get_cell(row, i).length);
        if (*key != '\0' && g_hash_table_contains(keys, key))
            return true;
    }
    return false;
}

static bool add_item(EventRows *rows, Cell cell, GError **error)
{
    cell = cell_trim(cell);
    if (cell.length == 0)
        return true;
    uint32_t item =
        batch_writer_intern_name(rows->writer, NAME_ITEM, cell.text, cell.length, error);
    return item != DICTIONARY_NONE &&
           (batch_event_add_item(&rows->event, item, rows->writer->budget) ||
            budget_check(rows->writer->budget, error));
}

static bool add_items(EventRows *rows, Cell cell, GError **error)
{
    const char *separator = rows->format->item_separator;
    while (separator != nullptr && cell.length > 0) {
        const char *next_separator = memmem(cell.text, cell.length, separator, strlen(separator));
        if (next_separator == nullptr)
            break;
        size_t length = (size_t)(next_separator - cell.text);
        if (!add_item(rows, (Cell){cell.text, length}, error))
            return false;
        cell = (Cell){next_separator + strlen(separator), cell.length - length - strlen(separator)};
    }
    return add_item(rows, cell, error);
}

static bool add_column_context(const EventRows *rows, size_t column, GError **error)
{
    g_prefix_error(error, "column %s: ", (const char *)rows->column_names->pdata[column]);
    return false;
}

/*
 * Parses the event's timestamp. An ambiguous date such as 01/02/2024 is an error, because a stream
 * cannot infer the date order from later rows.
 */
static bool read_time(EventRows *rows, Cell cell, GError **error)
{
    DateStyle style = {.order = rows->value_format.date_style.order};
    if (cell.length == 0)
        return error_set(error, ERROR_BAD_DATA, "the event has no timestamp");
    return timestamp_parse(cell, &style, &rows->event.time_us, error) &&
           (style.ambiguous_date[0] == '\0' ||
            error_set(error, ERROR_BAD_DATA,
                      "the date is ambiguous; set date-order to dmy or mdy"));
}

static bool read_field_value(EventRows *rows, Row row, size_t column, GError **error)
{
    BatchEvent *event = &rows->event;
    const char *name = rows->column_names->pdata[column];
    if (row_get_cell(row, column).length == 0)
        return true;
    uint32_t index = event->n_values++;
    event->fields[index] =
        batch_writer_intern_name(rows->writer, NAME_FIELD, name, strlen(name), error);
    if (event->fields[index] == DICTIONARY_NONE)
        return false;
    return *name != '\0' ? number_parse(row_get_cell(row, column), rows->value_format.decimal_mark,
                                        &event->values[index], error)
                         : error_set(error, ERROR_BAD_DATA, "a field column requires a name");
}

static bool read_columns(EventRows *rows, Row row, GError **error)
{
    Cell key = row_get_cell(row, rows->key_column);
    if (key.length > 0) {
        rows->event.key =
            batch_writer_intern_name(rows->writer, NAME_KEY, key.text, key.length, error);
        if (rows->event.key == DICTIONARY_NONE)
            return false;
    }
    if (rows->time_column != NO_COLUMN &&
        !read_time(rows, row_get_cell(row, rows->time_column), error))
        return add_column_context(rows, rows->time_column, error);
    for (guint i = 0; i < rows->item_columns->len; i++) {
        size_t column = g_array_index(rows->item_columns, size_t, i);
        if (!add_items(rows, row_get_cell(row, column), error))
            return add_column_context(rows, column, error);
    }
    for (guint i = 0; i < rows->field_columns->len; i++) {
        size_t column = g_array_index(rows->field_columns, size_t, i);
        if (!read_field_value(rows, row, column, error))
            return add_column_context(rows, column, error);
    }
    return batch_event_check(&rows->event, g_get_real_time(), error);
}

bool event_rows_add(EventRows *rows, Row row, GError **error)
{
    batch_event_reset(&rows->event);
    if (rows->column_names != nullptr && (row.n_cells < rows->column_names->len ||
                                          row_get_used_column_count(row) > rows->column_names->len))
        return error_set(error, ERROR_BAD_DATA, "the row has %zu cells, but the header has %u",
                         row.n_cells, rows->column_names->len);
    bool matches_filters = true;
    for (guint i = 0; matches_filters && i < rows->filters->len; i++) {
        if (!row_filter_evaluate(rows->filters->pdata[i], row, &rows->value_format,
                                 &matches_filters, error))
            return false;
    }
    for (size_t i = 0; rows->column_names == nullptr && i < row.n_cells; i++) {
        if (!add_items(rows, row.cells[i], error))
            return false;
    }
    if (matches_filters && rows->column_names != nullptr && !read_columns(rows, row, error))
        return false;
    if (matches_filters)
        batch_writer_add(rows->writer, &rows->event);
    return true;
}
